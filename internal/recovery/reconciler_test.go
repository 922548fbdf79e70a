package recovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/metrics"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/test/testbed"
	"coupond/writer"
)

const patience, tick = time.Minute, 10 * time.Millisecond

func TestMain(m *testing.M) { testbed.Main(m) }

// rig is one instance without a queue or a patrol, and one open coupon.
type rig struct {
	*testing.T
	Config
	reconciler *Reconciler
	redis      *testbed.Redis
	db         *testbed.Database
	id         int64
}

func newRig(t *testing.T, total int64) *rig {
	t.Parallel()
	ctx := t.Context()
	r := &rig{T: t, redis: testbed.RedisFor(t, testbed.RedisOptions{}), db: testbed.DatabaseFor(t)}
	r.Log, r.Observe = slog.New(slog.DiscardHandler), func(bool, time.Duration) {}
	client, err := redisconn.Connect(r.redis.URL(), nil)
	require.NoError(t, err)
	r.Store, err = store.OpenMySQL(ctx, r.db.DSN(), nil, store.Migrate)
	require.NoError(t, err)
	c, _, err := r.Store.Create(ctx, issuance.Terms{Name: "test", Total: total, Access: issuance.AccessUser})
	require.NoError(t, err)
	r.Member, err = cluster.Join(ctx, r.Store, nil, r.Log)
	require.NoError(t, err)
	r.Gate = gate.New(gate.Config{Redis: client, Deployment: r.Store.Deployment, Durability: redisconn.Memory, Log: r.Log})
	w := writer.New(r.Store, r.Gate, metrics.New(metrics.Sources{}), r.Log)
	r.Writer, r.Barrier = w, &Barrier{Store: r.Store, Member: r.Member}
	r.id, r.reconciler = c.ID, New(r.Config)

	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, r.Member.Run(ctx)) })
	wg.Go(func() { assert.NoError(t, w.Run(ctx)) })
	t.Cleanup(r.Store.Close)
	t.Cleanup(client.Close)
	t.Cleanup(wg.Wait)
	r.mend()
	return r
}

func (r *rig) coupon() *issuance.Coupon {
	c, err := r.Store.Coupon(context.WithoutCancel(r.Context()), r.id)
	assert.NoError(r, err)
	return c.Coupon
}

func (r *rig) mend() {
	assert.Eventually(r, func() bool {
		sound, _ := r.reconciler.Reconcile(r.Context(), r.coupon())
		return sound
	}, patience, tick)
}

func (r *rig) claim(users ...string) issuance.Verdict {
	v, err := r.Gate.Decide(r.Context(), issuance.Call{Coupon: r.coupon(), Users: users, Slots: len(users)})
	require.NoError(r, err)
	return v
}

// store writes an entry, and waits until it has left the ledger.
func (r *rig) store(e *issuance.Entry) {
	_, err := r.Writer.Write(r.Context(), []*issuance.Entry{e})
	require.NoError(r, errors.Join(err, r.Gate.Confirm(r.Context(), []*issuance.Entry{e})))
}

func (r *rig) key(suffix string) string {
	keys := r.redis.Client().Keys(r.Context(), "*:"+suffix).Val()
	require.Len(r, keys, 1)
	return keys[0]
}

// requireHolders checks that gate and store both have these users, from serial 1,
// and that the next winner follows them.
func (r *rig) requireHolders(users ...string) {
	var stored []string
	require.NoError(r, r.db.DB.Select(&stored, "SELECT user_id FROM issuances ORDER BY serial"))
	require.Equal(r, users, stored)
	v := r.claim(append(users, "next")...)
	require.Len(r, v.Held, len(users))
	require.Equal(r, int64(len(users)+1), v.Winners.FirstSerial)
}

func TestARecoveryKeepsEveryWinThatRedisOrTheStoreStillHas(t *testing.T) {
	for _, lost := range []string{"state", "holders", "ledger"} {
		t.Run("without its "+lost, func(t *testing.T) {
			r := newRig(t, 10)
			r.store(r.claim("stored").Winners)
			r.claim("reply lost")
			r.redis.Client().Del(t.Context(), r.key(lost))
			r.mend()
			r.requireHolders("stored", "reply lost")
		})
	}
}

func TestARecoveryWaitsForWinsThatAreStillQueued(t *testing.T) {
	r := newRig(t, 10)
	permit := r.Member.Permit(r.id)
	queued := r.claim("queued").Winners
	r.redis.Client().FlushAll(t.Context())
	var mending sync.WaitGroup
	mending.Go(r.mend)
	for deadline := time.Now().Add(gate.LockLease + time.Second); time.Now().Before(deadline); time.Sleep(tick) {
		require.Equal(t, issuance.Recovering, r.claim("early").Refusal)
	}
	r.store(queued)
	permit.Return()
	mending.Wait()
	r.requireHolders("queued")
}

func TestAnOldSnapshotIsBroughtUpToDateInChunks(t *testing.T) {
	r := newRig(t, 100_000)
	r.claim("early")
	snapshot, err := r.redis.Snapshot(t.Context())
	require.NoError(t, err)
	const calls = 12
	for call := range calls {
		users := make([]string, issuance.MaxBatch)
		for i := range users {
			users[i] = fmt.Sprint(call, "-", i)
		}
		r.store(r.claim(users...).Winners)
	}
	require.NoError(t, r.redis.RestartFrom(snapshot))
	r.mend()
	v := r.claim("early", "11-511", "next")
	assert.Len(t, v.Held, 2)
	assert.Equal(t, int64(calls*issuance.MaxBatch+2), v.Winners.FirstSerial)
}

func TestAPlainRestartNeitherReadsNorReloadsTheHolders(t *testing.T) {
	r := newRig(t, 10)
	r.store(r.claim("stored").Winners)
	r.claim("pending")
	// Only a reload would replace the key, and so drop its expiry.
	r.redis.Client().Expire(t.Context(), r.key("holders"), time.Hour)
	r.redis.Kill()
	require.NoError(t, r.redis.Restart())
	r.mend()
	assert.Equal(t, int64(2), r.coupon().Epoch)
	assert.Positive(t, r.redis.Client().TTL(t.Context(), r.key("holders")).Val())
	assert.NotContains(t, r.redis.Client().Info(t.Context(), "commandstats").Val(), "hscan")
	r.requireHolders("stored", "pending")
}

func TestAStoreThatWentBackwardsGetsItsRowsBackFromTheGate(t *testing.T) {
	r := newRig(t, 10)
	r.store(r.claim("a", "b").Winners)
	r.db.DB.MustExec("DELETE FROM issuances")
	r.db.DB.MustExec("UPDATE coupons SET issued_quantity = 0, epoch = 0, loaded_epoch = 0")
	r.mend()
	r.requireHolders("a", "b")
}

func TestARestoredBackupIsCompletedAsTheManualSays(t *testing.T) {
	r := newRig(t, 10)
	r.store(r.claim("before").Winners)
	r.store(r.claim("after").Winners)
	r.db.DB.MustExec("DELETE FROM issuances WHERE user_id = 'after'")
	r.db.DB.MustExec("UPDATE coupons SET issued_quantity = 1")

	r.db.DB.MustExec("UPDATE coupons SET epoch = epoch + 1000000 WHERE NOT freed")
	r.mend()
	r.requireHolders("before", "after")
}

func TestAHalfAppliedEditIsRepaired(t *testing.T) {
	t.Run("lowered in the gate alone", func(t *testing.T) {
		r := newRig(t, 3)
		before := r.coupon()
		require.NoError(t, r.Gate.PrepareEdit(t.Context(), before, 1))
		v := r.claim("a", "b")
		assert.Len(t, v.Winners.Users, 1)
		assert.True(t, v.NeedsRepair)
		r.mend()
		assert.Len(t, r.claim("b", "c", "d").Winners.Users, 2)

		lowered := before.Terms
		lowered.Total = 1
		_, err := r.Store.Edit(t.Context(), before, lowered, false)
		assert.ErrorIs(t, err, store.ErrMoved, "the slow editor is cut off")
	})
	t.Run("raised in the store alone", func(t *testing.T) {
		r := newRig(t, 1)
		raised := r.coupon().Terms
		raised.Total = 2
		_, err := r.Store.Edit(t.Context(), r.coupon(), raised, false)
		require.NoError(t, err)
		assert.True(t, r.claim("a").NeedsRepair)
		r.mend()
		assert.Len(t, r.claim("b", "c").Winners.Users, 1)
	})
}

func TestAnArchivedGateIsFreedOnlyOnceItsLedgerIsEmpty(t *testing.T) {
	r := newRig(t, 10)
	pending := r.claim("a").Winners
	_, err := r.Store.Edit(t.Context(), r.coupon(), r.coupon().Terms, true)
	require.NoError(t, err)
	for range 3 {
		sound, err := r.reconciler.Reconcile(t.Context(), r.coupon())
		require.NoError(t, err)
		require.False(t, sound)
	}
	assert.Equal(t, issuance.Ended, r.claim("b").Refusal)

	r.store(pending)
	r.mend()
	assert.True(t, r.coupon().Freed)
	assert.Empty(t, r.redis.Client().Keys(t.Context(), "*").Val())
}
