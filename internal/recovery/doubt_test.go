package recovery

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
	"coupond/issuance"
)

// leaveMark has an instance of some durability end without draining, and returns the mark's revision.
func (r *rig) leaveMark(level redisconn.Durability) int64 {
	id := store.NewID()
	require.NoError(r, r.Store.Join(r.Context(), store.Instance{ID: id, Durability: string(level)}, nil))
	require.NoError(r, r.Store.Abandon(r.Context(), id))
	return r.head().Revision
}

func (r *rig) head() store.Head {
	head, err := r.Store.Head(r.Context())
	require.NoError(r, err)
	return head
}

func (r *rig) tick() {
	_, err := Watermark{Gate: r.Gate, Store: r.Store}.tick(r.Context(), new(""))
	require.NoError(r, err)
}

// forgetSerials makes the rig's instance one that has never seen the gate.
func (r *rig) forgetSerials() {
	client, err := redisconn.Connect(r.redis.URL(), nil)
	require.NoError(r, err)
	r.Cleanup(client.Close)
	r.Gate = gate.New(gate.Config{Redis: client, Deployment: r.Store.Deployment, Durability: redisconn.Memory, Log: r.Log})
	r.reconciler = New(r.Config)
}

func (r *rig) restartRedis() {
	r.redis.Kill()
	require.NoError(r, r.redis.Restart())
}

// rewindOver takes Redis back to before something is done.
func (r *rig) rewindOver(do func()) {
	snapshot, err := r.redis.Snapshot(r.Context())
	require.NoError(r, err)
	do()
	require.NoError(r, r.redis.RestartFrom(snapshot))
}

func TestALossUnderAMarkIsAHoldAndNothingElseIs(t *testing.T) {
	flush := (*rig).flush
	for name, c := range map[string]struct {
		mark  redisconn.Durability
		fault func(*rig)
		holds bool
	}{
		"a flush":                {redisconn.AOF, flush, true},
		"a flush without a mark": {"", flush, false},
		"a flush under commit":   {redisconn.Commit, flush, false},
		"a lost key":             {redisconn.AOF, func(r *rig) { r.redis.Client().Del(r.Context(), r.key("ledger")) }, true},
		"a restart":              {redisconn.AOF, (*rig).restartRedis, false},
		"a restart under memory": {redisconn.Memory, (*rig).restartRedis, true},
		"a lapsed lock": {redisconn.Memory, func(r *rig) {
			lock, _, err := r.Gate.LockForChange(r.Context(), r.coupon())
			require.NoError(r, err)
			require.NoError(r, lock.Abandon(r.Context()))
		}, false},
		"a recovery that died while reloading": {redisconn.AOF, func(r *rig) {
			r.store(r.claim("next").Winners)
			_, err := r.Store.RaiseEpoch(r.Context(), r.id, 0)
			require.NoError(r, err)
			lock, err := r.Gate.Lock(r.Context(), r.coupon())
			require.NoError(r, err)
			require.NoError(r, lock.NoteSaved(r.Context(), 2))
			require.NoError(r, lock.Clear(r.Context()))
			require.NoError(r, lock.Abandon(r.Context()))
		}, false},
		"a snapshot behind the store": {redisconn.AOF, func(r *rig) {
			r.rewindOver(func() { r.store(r.claim("stored").Winners) })
			r.forgetSerials()
		}, true},
		"a snapshot behind what this instance has seen": {redisconn.AOF, func(r *rig) {
			r.rewindOver(func() { r.claim("lost") })
		}, true},
		"a snapshot behind the watermark": {redisconn.AOF, func(r *rig) {
			r.rewindOver(r.tick)
			r.forgetSerials()
			r.tick()
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 10)
			r.store(r.claim("first").Winners)
			r.tick()
			c.fault(r)
			if c.mark != "" {
				r.leaveMark(c.mark)
			}
			r.reconcile()
			require.Greater(t, r.coupon().LoadedEpoch, int64(1))
			assert.Equal(t, c.holds, r.head().Stands(), r.head().Reason)
		})
	}
}

func TestNobodyWinsThroughAnInstanceThatHasNotHeardOfTheHold(t *testing.T) {
	r := newRig(t, 10)
	before := r.leaveMark(redisconn.AOF)
	r.redis.Client().FlushAll(t.Context())
	r.reconcile()
	require.True(t, r.head().Stands())
	assert.Equal(t, issuance.Unavailable, r.claimAt(before+1, "ann"), "it has seen only the recovery begin")
}

func TestALiftedHoldDoesNotComeBackForTheSameMarks(t *testing.T) {
	r := newRig(t, 10)
	r.leaveMark(redisconn.AOF)
	holdAfterFlush := func() string {
		r.redis.Client().FlushAll(t.Context())
		r.reconcile()
		return string(r.head().ID)
	}
	first := holdAfterFlush()
	_, err := r.Store.LiftHold(t.Context(), first)
	require.NoError(t, err)
	assert.Empty(t, holdAfterFlush())

	r.leaveMark(redisconn.AOF)
	assert.NotEmpty(t, holdAfterFlush())
	_, err = r.Store.LiftHold(t.Context(), first)
	assert.Equal(t, issuance.HoldMismatch, issuance.CodeOf(err))
	assert.True(t, r.head().Stands())
}

func (r *rig) claimAt(revision int64, user string) issuance.Code {
	v, err := r.Gate.Decide(r.Context(), issuance.Call{Coupon: r.coupon(), Users: []string{user}, Slots: 1, Revision: revision})
	require.NoError(r, err)
	return v.Outcomes[0].Code
}

func TestAMarkStandsUntilItsInstanceIsBarredAndItsWinsAreStored(t *testing.T) {
	r := newRig(t, 10)
	unwritten := r.claim("unwritten").Winners
	revision := r.leaveMark(redisconn.AOF)
	work := &clearing{revision: revision, left: map[int64]*gate.Info{r.id: nil}}
	marksAfterAPass := func() (n int) {
		require.NoError(t, r.reconciler.advance(context.WithoutCancel(t.Context()), work))
		require.NoError(t, r.db.DB.Get(&n, "SELECT COUNT(*) FROM instances WHERE marked_revision > 0"))
		return n
	}
	require.Equal(t, issuance.Issued, r.claimAt(revision-1, "before the bar"))
	assert.Equal(t, 1, marksAfterAPass())
	assert.Equal(t, issuance.Unavailable, r.claimAt(revision-1, "barred"))
	assert.Equal(t, issuance.AlreadyIssued, r.claimAt(revision-1, "unwritten"))

	r.store(unwritten)
	assert.Equal(t, 1, marksAfterAPass())
	_, err := r.Writer.WriteLedger(t.Context(), r.coupon(), 2)
	require.NoError(t, err)
	require.Equal(t, issuance.Issued, r.claimAt(revision, "through a live instance"))
	assert.Zero(t, marksAfterAPass())
}
