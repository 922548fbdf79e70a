package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate/redisconn"
	"coupond/issuance"
	"coupond/test/testbed"
)

func lockedForChange(t *testing.T, g *Gate, c *issuance.Coupon) *Lock {
	lock, _, err := g.LockForChange(t.Context(), c)
	require.NoError(t, err)
	require.NotNil(t, lock)
	return lock
}

func edited(c *issuance.Coupon, change func(*issuance.Coupon)) *issuance.Coupon {
	next := *c
	next.Version++
	change(&next)
	return &next
}

func TestAClaimThatMeetsAChangeWaitsAndGetsTheNewTerms(t *testing.T) {
	server := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true})
	proxy := testbed.ProxyFor(t, server.Addr)
	changer, claimer := gateAt(t, server.URL(), redisconn.Memory), gateAt(t, server.URLVia(proxy.Addr), redisconn.Memory)
	c := opened(t, changer, 1, ten)
	claim(t, claimer, c, "loads the script")

	lock := lockedForChange(t, changer, c)
	proxy.OnReplyTo("waiter", func() {
		assert.NoError(t, lock.Unlock(t.Context(), edited(c, func(c *issuance.Coupon) { c.Total = 2 }), 0))
	})
	v := claim(t, claimer, c, "waiter", "one too many")
	assert.Equal(t, []issuance.Code{issuance.Issued, issuance.SoldOut}, codes(v))
}

func TestAChangeThatTakesLongClosesTheGate(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		c := opened(t, g, 1, ten)
		lock := lockedForChange(t, g, c)
		assert.Equal(t, []issuance.Code{issuance.Recovering}, codes(claim(t, g, c, "a")))
		require.NoError(t, lock.Unlock(t.Context(), c, 0))
		assert.Equal(t, int64(1), claim(t, g, c, "a").Winners.FirstSerial)
	})
}

func TestOnlyAnOpenGateAtTheStoresEpochAndVersionIsLockedForAChange(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		refused := func(c *issuance.Coupon) bool {
			lock, _, err := g.LockForChange(t.Context(), c)
			require.NoError(t, err)
			return lock == nil
		}
		assert.True(t, refused(newCoupon(1, ten)), "without a gate")
		c := opened(t, g, 2, ten)
		assert.True(t, refused(edited(c, func(*issuance.Coupon) {})), "behind on an edit")
		older := *c
		older.Epoch--
		assert.True(t, refused(&older), "ahead of the store")

		lockedForChange(t, g, c)
		assert.True(t, refused(c), "locked already")
		recovery, err := g.Lock(t.Context(), c)
		require.NoError(t, err)
		assert.Nil(t, recovery, "nor does a recovery take the lock")
	})
}

func TestAnEditThatArrivesDuringAFailedChangeIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		c := opened(t, g, 1, ten)
		lock := lockedForChange(t, g, c)
		require.NoError(t, g.ApplyTerms(t.Context(), edited(c, func(c *issuance.Coupon) { c.Paused = true })))
		require.NoError(t, lock.Unlock(t.Context(), c, 0))
		assert.Equal(t, []issuance.Code{issuance.Paused}, codes(claim(t, g, c, "a")))
	})
}

func TestALockWhoseReplyIsLostIsGivenBack(t *testing.T) {
	server := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true})
	proxy := testbed.ProxyFor(t, server.Addr)
	g := gateAt(t, server.URLVia(proxy.Addr), redisconn.Memory)
	c := opened(t, g, 1, ten)
	require.NoError(t, lockedForChange(t, g, c).Unlock(t.Context(), c, 0))

	proxy.DropReply(lockForChangeScript.Hash())
	_, _, err := g.LockForChange(t.Context(), c)
	assert.Equal(t, issuance.Unavailable, issuance.CodeOf(err))
	assert.NotNil(t, claim(t, g, c, "a").Winners)
}
