package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/store"
	"coupond/issuance"
	"coupond/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func join(t *testing.T, dsn string) *Member {
	s, err := store.OpenMySQL(t.Context(), dsn, nil, store.Migrate)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	c, err := Join(t.Context(), Config{Store: s, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return c
}

func running(t *testing.T, c *Member) *Member {
	ended := make(chan error)
	go func() { ended <- c.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-ended) })
	return c
}

func create(t *testing.T, c *Member, key string) store.Coupon {
	coupon, _, err := c.cfg.Store.Create(t.Context(), issuance.Terms{Key: issuance.Text(key), Name: "test", Total: 1, Access: issuance.AccessUser})
	require.NoError(t, err)
	require.NoError(t, c.Announce(t.Context(), coupon.Revision))
	return coupon
}

func settlesWithin(t *testing.T, c *Member, revision int64, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	_, err := c.AwaitSettled(ctx, revision)
	return err == nil
}

func TestAnAnnouncedCouponIsNeverCalledUnknown(t *testing.T) {
	t.Parallel()
	dsn := testbed.DatabaseFor(t).DSN()
	creator, peer, stalled := running(t, join(t, dsn)), running(t, join(t, dsn)), join(t, dsn)
	for n := range 3 {
		want := create(t, creator, fmt.Sprint("key-", n))
		for _, ref := range []string{string(want.Key), fmt.Sprint(want.ID)} {
			got, err := peer.Lookup(t.Context(), ref, time.Now())
			require.NoError(t, err)
			assert.Equal(t, want.Coupon, got)
		}
		_, err := stalled.Lookup(t.Context(), string(want.Key), time.Now())
		assert.Equal(t, issuance.Unavailable, issuance.CodeOf(err))
	}
	for _, ref := range []string{"other", "0", "99999999999999999999"} {
		_, err := peer.Lookup(t.Context(), ref, time.Now())
		assert.Equal(t, issuance.CouponNotFound, issuance.CodeOf(err))
	}
}

func TestARevisionIsSettledOnlyOnceEarlierCallsAreDone(t *testing.T) {
	t.Parallel()
	dsn := testbed.DatabaseFor(t).DSN()
	recoverer, peer := running(t, join(t, dsn)), running(t, join(t, dsn))
	coupon := create(t, recoverer, "")
	for _, holder := range []*Member{peer, recoverer} {
		earlier := holder.Begin(coupon.ID)
		raised, err := recoverer.cfg.Store.RaiseEpoch(t.Context(), coupon.ID, 0)
		require.NoError(t, err)
		require.Eventually(t, func() bool { return holder.self().Seen >= raised.Revision }, time.Minute, time.Millisecond)
		later := holder.Begin(coupon.ID)
		assert.Equal(t, raised.Epoch, later.Coupon.Epoch)

		assert.False(t, settlesWithin(t, recoverer, raised.Revision, 2*issuance.BeatEvery))
		earlier.Done()
		assert.True(t, settlesWithin(t, recoverer, raised.Revision, time.Minute))
		later.Done()
	}
}

func TestAFrozenInstanceIsGivenUpOnAndWinsNothingUntilItHasCaughtUp(t *testing.T) {
	t.Parallel()
	dsn := testbed.DatabaseFor(t).DSN()
	began := time.Now()
	recoverer, frozen := running(t, join(t, dsn)), join(t, dsn)
	coupon := create(t, recoverer, "")

	require.True(t, settlesWithin(t, recoverer, coupon.Revision, time.Minute))
	assert.Greater(t, time.Since(began), issuance.InstanceLease)
	assert.False(t, frozen.Begin(coupon.ID).MayWin)

	require.NoError(t, frozen.round(t.Context()))
	call := frozen.Begin(coupon.ID)
	assert.True(t, call.MayWin)
	assert.Equal(t, coupon.Coupon, call.Coupon)
}

func TestAnOutageOfTheStoreStopsNoWinsAndCostsNobodyTheirLease(t *testing.T) {
	t.Parallel()
	db := testbed.DatabaseFor(t)
	near, far := testbed.ProxyFor(t, db.Server.Addr), testbed.ProxyFor(t, db.Server.Addr)
	recoverer, peer := running(t, join(t, db.DSNVia(near.Addr))), running(t, join(t, db.DSNVia(far.Addr)))
	coupon := create(t, recoverer, "")

	near.Cut()
	far.Cut()
	require.Never(t, func() bool { return !peer.lease.isHeld() }, issuance.InstanceLease+time.Second, 50*time.Millisecond)
	require.NoError(t, near.Heal())
	raised, err := recoverer.cfg.Store.RaiseEpoch(t.Context(), coupon.ID, 0)
	require.NoError(t, err)
	assert.False(t, settlesWithin(t, recoverer, raised.Revision, issuance.InstanceLease/2), "the peer has been silent for over a lease")
	require.NoError(t, far.Heal())
	assert.True(t, settlesWithin(t, recoverer, raised.Revision, time.Minute))
}

func TestTheCacheIsFreshOnlyWhileTheInstanceBothBeatsAndPolls(t *testing.T) {
	t.Parallel()
	db := testbed.DatabaseFor(t)
	c := running(t, join(t, db.DSN()))
	id := create(t, c, "").ID
	fresh := func() bool {
		coupon, ok := c.OnSale(id, time.Now())
		return ok && coupon != nil
	}
	require.Eventually(t, fresh, time.Minute, time.Millisecond)
	_, ok := c.OnSale(id, time.Now().Add(time.Minute))
	assert.False(t, ok)

	db.DB.MustExec("DROP TABLE instances")
	require.Eventually(t, func() bool { return c.StoreUpFor() == 0 }, time.Minute, time.Millisecond)
	assert.Never(t, fresh, issuance.FreshFor, time.Millisecond)
}

func TestAnInstanceStopsWhenItsDatabaseIsReplaced(t *testing.T) {
	t.Parallel()
	db := testbed.DatabaseFor(t)
	c := join(t, db.DSN())
	db.DB.MustExec("UPDATE deployment SET id = ?", store.NewID())
	assert.ErrorIs(t, c.Run(t.Context()), ErrReplaced)
}
