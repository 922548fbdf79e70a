package writer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/test/testbed"
)

const patience, tick = time.Minute, 10 * time.Millisecond

func TestMain(m *testing.M) { testbed.Main(m) }

// rig is a running writer between a real gate and a real store, with one open coupon.
type rig struct {
	*testing.T
	writer         *Writer
	gate           *gate.Gate
	store          *store.Store
	redis          *testbed.Redis
	mysql          *testbed.Proxy
	coupon         *issuance.Coupon
	retries, swept atomic.Int64
}

func (r *rig) ObserveWrite(int, time.Duration) {}
func (r *rig) ObserveParked(int)               {}
func (r *rig) ObserveWriteRetry()              { r.retries.Add(1) }
func (r *rig) ObserveSweep(n int)              { r.swept.Add(int64(n)) }

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, log, db := t.Context(), slog.New(slog.DiscardHandler), testbed.DatabaseFor(t)
	r := &rig{T: t, redis: testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true}), mysql: testbed.ProxyFor(t, db.Server.Addr)}
	client, err := redisconn.Connect(r.redis.URL(), nil)
	require.NoError(t, err)
	r.store, err = store.OpenMySQL(ctx, db.DSNVia(r.mysql.Addr), nil, store.Migrate)
	require.NoError(t, err)
	r.gate = gate.New(gate.Config{Redis: client, Deployment: r.store.Deployment, Durability: redisconn.Memory, Log: log})

	c, _, err := r.store.Create(ctx, issuance.Terms{Name: "test", Total: 100_000, Access: issuance.AccessUser})
	require.NoError(t, err)
	c, err = r.store.RaiseEpoch(ctx, c.ID, 0)
	require.NoError(t, err)
	lock, err := r.gate.Lock(ctx, c.Coupon)
	require.NoError(t, err)
	require.NoError(t, lock.Open(ctx, c.Coupon, 0, 0))

	r.coupon, r.writer = c.Coupon, New(r.store, r.gate, r, log)
	ended := make(chan error)
	go func() { ended <- r.writer.Run(ctx) }()
	t.Cleanup(r.store.Close)
	t.Cleanup(client.Close)
	t.Cleanup(func() { require.NoError(t, <-ended) })
	return r
}

func (r *rig) win(users ...string) *issuance.Entry {
	v, err := r.gate.Decide(r.Context(), issuance.Call{Coupon: r.coupon, Users: users, Slots: len(users)})
	require.NoError(r, err)
	return v.Winners
}

func (r *rig) write(entries ...*issuance.Entry) []issuance.WriteResult {
	results, err := r.writer.Write(r.Context(), entries)
	assert.NoError(r, err)
	return results
}

func (r *rig) backlog() int64 {
	info, err := r.gate.Inspect(r.Context(), r.coupon)
	assert.NoError(r, err)
	return info.Backlog
}

func (r *rig) awaitBacklog(want int64) {
	require.Eventually(r, func() bool { return r.backlog() == want }, patience, tick)
}

func (r *rig) rows() int64 {
	n, err := r.store.Recount(r.Context(), r.coupon.ID)
	require.NoError(r, err)
	return n.Rows
}

// sweep runs one round, once the ledger is old enough to be suspect.
func (r *rig) sweep(settle func(context.Context) error) error {
	s := NewSweeper(SweeperConfig{
		Gate: r.gate, Writer: r.writer, Settle: settle, Observer: r, Log: r.writer.log,
		Coupon: func(int64) *issuance.Coupon { return r.coupon },
	})
	require.Eventually(r, func() bool {
		backlogs, _ := r.gate.Backlogs(r.Context(), s.cfg.Coupon)
		return len(backlogs) == 1 && backlogs[0].Age() >= suspectAfter
	}, patience, tick)
	return s.sweep(r.Context())
}

func TestAWriteOutlastsAnOutageAndIsThenConfirmed(t *testing.T) {
	r := newRig(t)
	e := r.win("a", "b")
	r.mysql.Sever()
	results := make(chan []issuance.WriteResult)
	go func() { results <- r.write(e) }()
	require.Eventually(t, func() bool { return r.retries.Load() >= 3 }, patience, tick)
	assert.Equal(t, int64(2), r.backlog())

	require.NoError(t, r.mysql.Heal())
	assert.Equal(t, []issuance.WriteResult{issuance.Stored}, <-results)
	r.awaitBacklog(0)
	assert.Equal(t, int64(2), r.rows())
}

// No confirmer runs here, so an entry can leave the ledger only if Write itself goes
// to Redis.
func TestRedisNeverHoldsTheWriterUp(t *testing.T) {
	r := newRig(t)
	w := New(r.store, r.gate, r, r.writer.log)
	_, err := w.Write(t.Context(), []*issuance.Entry{r.win("a"), r.win("b")})
	require.NoError(t, err)
	assert.Equal(t, int64(2), r.rows())
	assert.Equal(t, int64(2), r.backlog(), "the write did not wait for a confirmation")

	// Nor does it wait for room, however far behind the confirmations are.
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		for range maxUnconfirmed + 1 {
			w.confirmer.add(&issuance.Entry{Users: make([]string, 1)})
		}
	}()
	select {
	case <-returned:
	case <-time.After(patience):
		t.Fatal("the writer is blocked")
	}
}

func TestAWriterThatStopsConfirmsWhatItHasStored(t *testing.T) {
	r := newRig(t)
	w := New(r.store, r.gate, r, r.writer.log)
	_, err := w.Write(t.Context(), []*issuance.Entry{r.win("a"), r.win("b")})
	require.NoError(t, err)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	require.NoError(t, w.Run(stopped))
	assert.Zero(t, r.backlog())
}

func TestOnlyAnEntryThatIsWhollyStoredLeavesTheLedger(t *testing.T) {
	r := newRig(t)
	partly, clashing, plain := r.win("a", "b"), r.win("c", "d", "e"), r.win("f")
	intruder := clashing.Issuance(0)
	intruder.UserID = "intruder"
	require.NoError(t, r.writer.WriteHolders(t.Context(), r.coupon, 1, []issuance.Issuance{partly.Issuance(0), intruder}))
	assert.Equal(t, []issuance.WriteResult{issuance.Parked, issuance.Stored}, r.write(clashing, plain))
	r.awaitBacklog(5)
}

func TestAHolderThatTheStoreRefusesIsAnError(t *testing.T) {
	r := newRig(t)
	won := r.win("a", "b")
	writeHolder := func(held issuance.Issuance) error {
		return r.writer.WriteHolders(t.Context(), r.coupon, 1, []issuance.Issuance{held})
	}
	require.NoError(t, writeHolder(won.Issuance(0)))
	clash := won.Issuance(0)
	clash.UserID = "intruder"
	assert.ErrorIs(t, writeHolder(clash), gate.ErrClosed, "parked, which raises the epoch")
	assert.ErrorIs(t, writeHolder(won.Issuance(1)), gate.ErrClosed, "fenced off by that epoch")
	assert.Equal(t, int64(1), r.rows())
}

func TestTheSweeperWritesOnlyWhatTheQueuesDidNot(t *testing.T) {
	r := newRig(t)
	var orphans int64
	for call := range 10 {
		users := make([]string, issuance.MaxBatch)
		for i := range users {
			users[i] = fmt.Sprint(call, "-", i)
		}
		orphans += int64(len(r.win(users...).Users))
	}
	queued := r.win("queued")
	require.NoError(t, r.sweep(func(context.Context) error {
		r.write(queued)
		r.awaitBacklog(orphans)
		r.win("won meanwhile")
		return nil
	}))
	assert.Equal(t, orphans, r.swept.Load())
	assert.Equal(t, orphans+1, r.rows())
	r.awaitBacklog(1)
}

func TestTheSweeperStepsInForAStuckQueueButNotForASlowOne(t *testing.T) {
	r := newRig(t)
	first := r.win("a")
	r.win("b", "c")
	require.Error(t, r.sweep(func(context.Context) error { return errors.New("the store is down") }))
	require.NoError(t, r.sweep(func(context.Context) error {
		r.write(first)
		r.awaitBacklog(2)
		return ErrStuck
	}))
	assert.Zero(t, r.swept.Load())
	require.NoError(t, r.sweep(func(context.Context) error { return ErrStuck }))
	assert.Equal(t, int64(3), r.rows())
}

func TestTheSweeperLeavesAnOlderEpochToRecovery(t *testing.T) {
	r := newRig(t)
	r.win("a")
	_, err := r.store.RaiseEpoch(t.Context(), r.coupon.ID, 0)
	require.NoError(t, err)
	require.NoError(t, r.sweep(func(context.Context) error { return nil }))
	assert.Zero(t, r.rows())
}
