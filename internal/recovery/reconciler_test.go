package recovery

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestARecoveryKeepsEveryWinThatRedisOrTheStoreStillHas(t *testing.T) {
	for _, lost := range []string{"state", "holders", "ledger"} {
		t.Run("without its "+lost, func(t *testing.T) {
			r := newRig(t, 10)
			r.store(r.claim("stored").Winners)
			r.claim("reply lost")
			r.redis.Client().Del(t.Context(), r.key(lost))
			r.reconcile()
			r.requireHolders("stored", "reply lost")
		})
	}
}

func TestARecoveryWaitsForWinsThatAreStillQueued(t *testing.T) {
	r := newRig(t, 10)
	inFlight := r.Member.Begin(r.id)
	queued := r.claim("queued").Winners
	r.redis.Client().FlushAll(t.Context())
	var recovering sync.WaitGroup
	recovering.Go(r.reconcile)
	for deadline := time.Now().Add(issuance.LockLease + time.Second); time.Now().Before(deadline); time.Sleep(tick) {
		require.Equal(t, issuance.Recovering, r.claim("early").Outcomes[0].Code)
	}
	r.store(queued)
	inFlight.Done()
	recovering.Wait()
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
	r.reconcile()
	v := r.claim("early", "11-511", "next")
	assert.Equal(t, []string{"next"}, v.Winners.Users)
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
	r.reconcile()
	assert.Equal(t, int64(2), r.coupon().Epoch)
	assert.Positive(t, r.redis.Client().TTL(t.Context(), r.key("holders")).Val())
	assert.NotContains(t, r.redis.Client().Info(t.Context(), "commandstats").Val(), "hscan")
	r.requireHolders("stored", "pending")
}

func TestAStoreThatWentBackwardsGetsItsRowsBackFromTheGate(t *testing.T) {
	r := newRig(t, 10)
	r.store(r.claim("a", "b").Winners)
	r.db.DB.MustExec("DELETE FROM issuances")
	r.db.DB.MustExec("UPDATE coupons SET issued_quantity = 0, epoch = 0, load_epoch = 0")
	r.reconcile()
	r.requireHolders("a", "b")
}

func TestARestoredBackupIsCompletedFromTheGate(t *testing.T) {
	r := newRig(t, 10)
	r.store(r.claim("before").Winners)
	r.store(r.claim("after").Winners)
	r.db.DB.MustExec("DELETE FROM issuances WHERE user_id = 'after'")
	r.db.DB.MustExec("UPDATE coupons SET issued_quantity = 1")

	r.db.DB.MustExec("UPDATE coupons SET epoch = epoch + 1000000 WHERE NOT freed")
	r.reconcile()
	r.requireHolders("before", "after")
}

func TestAnEditThatReachedOnlyTheStoreIsFinished(t *testing.T) {
	r := newRig(t, 1)
	raised := r.coupon().Terms
	raised.Total = 2
	_, err := r.Store.Edit(t.Context(), r.coupon(), raised, false)
	require.NoError(t, err)
	assert.True(t, r.claim("a").NeedsRepair)
	r.reconcile()
	assert.Len(t, r.claim("b", "c").Winners.Users, 1)
	assert.Equal(t, int64(1), r.coupon().Epoch, "it takes no recovery")
}

func TestAGateWithATotalThatTheStoreNeverHadIsRecovered(t *testing.T) {
	r := newRig(t, 3)
	r.redis.Client().HSet(t.Context(), r.key("state"), "total", 1)
	v := r.claim("a", "b")
	assert.Len(t, v.Winners.Users, 1)
	assert.True(t, v.NeedsRepair)
	r.reconcile()
	assert.Len(t, r.claim("b", "c", "d").Winners.Users, 2)
}

func TestAnArchivedGateIsFreedOnlyOnceItsLedgerIsEmpty(t *testing.T) {
	r := newRig(t, 10)
	pending := r.claim("a").Winners
	_, err := r.Store.Edit(t.Context(), r.coupon(), r.coupon().Terms, true)
	require.NoError(t, err)
	for range 3 {
		done, err := r.reconciler.Reconcile(t.Context(), r.coupon())
		require.NoError(t, err)
		require.False(t, done)
	}
	assert.Equal(t, issuance.Ended, r.claim("b").Outcomes[0].Code)

	r.store(pending)
	r.reconcile()
	assert.True(t, r.coupon().Freed)
	assert.Empty(t, r.redis.Client().Keys(t.Context(), "*"+r.coupon().UID+"*").Val())
}
