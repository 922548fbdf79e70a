package recovery

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/test/testbed"
)

// many is more coupons than one shared call, or one page of a poll, takes.
const many = 600

// holdersOf gives the coupons different holders. Some have none, and some too many for a shared read.
func holdersOf(id int64) []string {
	count := id % 4
	if id%20 == 0 {
		count = store.FewHoldings + id/20%2
	}
	users := make([]string, count)
	for i := range users {
		users[i] = fmt.Sprint(id, "-", i+1)
	}
	return users
}

// addCoupons opens n more coupons, whose holders have won, and returns their IDs. The wins
// of those for which isStored says no are left in the ledger.
func (r *rig) addCoupons(n int, isStored func(id int64) bool) []int64 {
	ids := make([]int64, n)
	var creating sync.WaitGroup
	for i := range ids {
		creating.Go(func() {
			c, _, err := r.Store.Create(r.Context(), issuance.Terms{Name: "test", Total: 100, Access: issuance.AccessUser})
			if assert.NoError(r, err) {
				ids[i] = c.ID
			}
		})
	}
	creating.Wait()
	slices.Sort(ids)
	r.scanUntilOpen(ids)

	var entries []*issuance.Entry
	for _, id := range ids {
		if users := holdersOf(id); len(users) > 0 {
			if won := r.claimOn(id, users...).Winners; isStored(id) {
				entries = append(entries, won)
			}
		}
	}
	_, err := r.Writer.Write(r.Context(), entries)
	require.NoError(r, err)
	require.NoError(r, r.Gate.Confirm(r.Context(), entries))
	return ids
}

func always(int64) bool { return true }

func (r *rig) claimOn(id int64, users ...string) issuance.Verdict {
	v, err := r.Gate.Decide(r.Context(), issuance.Call{Coupon: r.Member.Get(id), Users: users, Slots: len(users), Revision: math.MaxInt32})
	require.NoError(r, err)
	return v
}

// areOpen reports whether the gates are open, and the cache has heard of it.
func (r *rig) areOpen(ids []int64) bool {
	return !slices.ContainsFunc(ids, func(id int64) bool {
		c := r.Member.Get(id)
		if c == nil {
			return true
		}
		info, err := r.Gate.Inspect(r.Context(), c)
		return err != nil || !info.Matches(c) || !info.AtHome || c.LoadedEpoch != c.Epoch
	})
}

func (r *rig) scanUntilOpen(ids []int64) {
	require.Eventually(r, func() bool {
		r.reconciler.Scan(r.Context())
		return r.areOpen(ids)
	}, patience, tick)
}

// requireTheirHolders checks that each gate knows its holders, and that the next winner follows them.
func (r *rig) requireTheirHolders(ids []int64) {
	for _, id := range ids {
		users := holdersOf(id)
		v := r.claimOn(id, append(users, "next")...)
		for i := range users {
			require.Equal(r, issuance.AlreadyIssued, v.Outcomes[i].Code, "coupon %d", id)
			require.Equal(r, int64(i+1), v.Outcomes[i].Issuance.Serial, "coupon %d", id)
		}
		require.Equal(r, int64(len(users)+1), v.Winners.FirstSerial, "coupon %d", id)
	}
}

// start runs something in the background until the test ends.
func (r *rig) start(run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(r, run(r.Context())) })
	r.Cleanup(running.Wait)
}

func (r *rig) flush() { require.NoError(r, r.redis.Client().FlushAll(r.Context()).Err()) }

func TestManyCouponsRecoverAtOnceEachWithItsOwnHolders(t *testing.T) {
	for name, c := range map[string]struct {
		fault    func(*rig)
		isStored func(id int64) bool
	}{
		"a restart": {(*rig).restartRedis, func(id int64) bool { return id%3 > 0 }},
		"a flush":   {(*rig).flush, always},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 10)
			ids := r.addCoupons(many, c.isStored)
			c.fault(r)
			r.scanUntilOpen(ids)
			for _, id := range ids {
				stored, err := r.Store.RowCount(t.Context(), id)
				require.NoError(t, err)
				require.Len(t, holdersOf(id), int(stored.Issued), "coupon %d", id)
			}
			r.requireTheirHolders(ids)
			assert.False(t, r.head().Stands())
		})
	}
}

func TestLockedCouponsHoldUpNoOthersRecovery(t *testing.T) {
	r := newRig(t, 10)
	ids := r.addCoupons(many, always)
	// They are more than a pool has connections, and the scan comes to them first.
	free, locked := ids[:many-2*store.PoolSize], ids[many-2*store.PoolSize:]
	report := r.db.DB.MustBeginTx(t.Context(), nil)
	for _, id := range locked {
		report.MustExec("SELECT id FROM coupons WHERE id = ? FOR UPDATE", id)
	}
	r.flush()
	r.start(r.reconciler.Run)
	r.reconciler.ScanNow()
	require.Eventually(t, func() bool { return r.areOpen(free) }, patience, tick)
	r.requireTheirHolders(free)
	assert.Equal(t, issuance.Recovering, r.claimOn(locked[0], "early").Outcomes[0].Code)

	require.NoError(t, report.Rollback())
	r.scanUntilOpen(locked)
	r.requireTheirHolders(locked)
}

func TestManyRecoveriesWaitForQueuedWinsAndThenPlaceTheHold(t *testing.T) {
	r := newRig(t, 10)
	ids := r.addCoupons(many, always)
	r.leaveMark(redisconn.AOF)
	var calls []issuance.InFlight
	for _, id := range ids {
		calls = append(calls, r.Member.Begin(id))
	}
	r.flush()
	r.start(r.reconciler.Run)
	r.reconciler.ScanNow()
	require.Eventually(t, func() bool {
		return !slices.ContainsFunc(ids, func(id int64) bool { return r.Member.Get(id).Epoch == 1 })
	}, patience, tick)
	beforeHold := r.head()
	require.False(t, beforeHold.Stands())

	for _, call := range calls {
		call.Done()
	}
	require.Eventually(t, func() bool { return r.areOpen(ids) }, patience, tick)
	require.True(t, r.head().Stands())
	for _, id := range ids {
		info, err := r.Gate.Inspect(t.Context(), r.Member.Get(id))
		require.NoError(t, err)
		require.Greater(t, info.MinRevision, beforeHold.Revision, "coupon %d sells to an instance that has not heard of the hold", id)
	}
}

func TestARowThatArrivesJustBeforeTheGateIsLoadedKeepsItsSerial(t *testing.T) {
	r := newRig(t, 10)
	late := r.claim("late").Winners
	r.flush()
	link := testbed.ProxyFor(t, r.db.Server.Addr)
	cfg := r.Config
	var err error
	cfg.Store, err = store.OpenMySQL(t.Context(), r.db.DSNVia(link.Addr), nil, store.Existing)
	require.NoError(t, err)
	t.Cleanup(cfg.Store.Close)
	r.reconciler = New(cfg)
	link.OnReplyTo("highest_serial", func() {
		link.OnRequest("FOR UPDATE", func() {
			_, err := r.Store.Write(t.Context(), []*issuance.Entry{late})
			assert.NoError(t, err)
		})
	})
	done, err := r.reconciler.Reconcile(t.Context(), r.coupon())
	require.NoError(t, err)
	require.True(t, done)
	r.requireHolders("late")
}

func TestATickTellsOfARestartOrAFlushAndOfNothingElse(t *testing.T) {
	r := newRig(t, 10)
	var identity string
	noticesLoss := func() (noticed bool) {
		w := Watermark{Gate: r.Gate, Store: r.Store, OnLoss: func() { noticed = true }}
		require.Eventually(t, func() bool {
			_, err := w.tick(t.Context(), &identity)
			return err == nil
		}, patience, tick)
		return noticed
	}
	assert.False(t, noticesLoss())
	for _, fault := range []func(){r.restartRedis, r.flush} {
		fault()
		assert.True(t, noticesLoss())
		assert.False(t, noticesLoss())
	}
}
