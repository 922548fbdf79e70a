package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// Each test here is a kind of fault that another system has shipped and reported.

// After Olive Young's tech blog: a writer must not judge a win again by the coupon's
// later state.
func TestFieldWinIsWrittenAlthoughTheCouponClosedMeanwhile(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	for code, closing := range map[string]string{"PAUSED": `{"paused": true}`, "ENDED": `{"ends_at": "2020-01-01T00:00:00Z"}`} {
		c := n.stock(10)
		release := d.holdRows()
		c.grant(n, users(1, 3))
		c.win(n, "queued-behind")
		c.edit(n, closing)
		assert.Equal(t, code, c.claim(n, "late").Code)
		require.Zero(t, c.rows(t))
		release()
		c.requireKept(4)
	}
	assertNothingSwept(t, n)
}

// After notes of a talk by Yeogi: a small stock must hold across servers.
func TestFieldThousandUsersRaceForThirtyThroughTwoInstances(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(30)
		assert.Equal(t, tally{"ISSUED": 30, "SOLD_OUT": 970}, c.rush(users(1, 1000), a, b))
		c.requireKept(30)
		assertNothingSwept(t, a, b)
	})
}

// After vendure #4660: checkouts that run side by side must not share one use.
func TestFieldFiftyOrdersRedeemOneIssuanceAtOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(1)
		c.win(a, "shopper")
		codes := together(50, 50, func(i int) string {
			return codeOf([]*instance{a, b}[i%2].api.Redeem(t.Context(), c.ID, "shopper", fmt.Sprint("order-", i)))
		})
		assert.Equal(t, tally{"": 1, "ALREADY_REDEEMED": 49}, codes)
		spentOn := must(b.api.Holding(t.Context(), c.ID, "shopper"))(t).OrderID
		assert.Equal(t, []event{{Action: "redeem", UserID: "shopper", OrderID: spentOn}}, a.history(c, "?user_id=shopper").Items)
	})
}

// After saleor #15855: an order that is sent again is still one use.
func TestFieldSameOrderRedeemsTwice(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(1)
		c.win(a, "shopper")
		first := must(a.api.Redeem(t.Context(), c.ID, "shopper", "order-1"))(t)
		assert.Equal(t, first, must(b.api.Redeem(t.Context(), c.ID, "shopper", "order-1"))(t))
		assert.Len(t, a.history(c, "?user_id=shopper").Items, 1)
	})
}

// After adyen-magento2 #1089: a failed payment must not cost the shopper the coupon.
func TestFieldCouponIsUsableAgainAfterAFailedPayment(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(1)
		c.win(a, "shopper")
		must(a.api.Redeem(t.Context(), c.ID, "shopper", "declined"))(t)
		must(b.api.Release(t.Context(), c.ID, "shopper", "declined"))(t)
		assert.Equal(t, "paid", must(a.api.Redeem(t.Context(), c.ID, "shopper", "paid"))(t).OrderID)
		assert.Equal(t, "SOLD_OUT", c.claim(b, "late").Code, "a release returns no stock")
	})
}

// After mitxpro #991: a bare date names no moment, and guessing one is a fault.
func TestFieldDateWithoutAnOffsetIsRefusedWithTheRightForm(t *testing.T) {
	t.Parallel()
	n := embed(t).serve()
	c := n.stock(1)
	for _, refused := range []reply{
		n.call(http.MethodPost, "/coupons", `{"name": "Sale", "total_quantity": 1, "ends_at": "2027-03-01"}`),
		c.patch(n, `{"ends_at": "2027-03-01T10:00:00"}`),
	} {
		assert.Equal(t, "INVALID_REQUEST", refused.code())
		assert.Regexp(t, `ends_at.*\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d`, refused.body)
	}
	assert.Equal(t, time.Date(2099, 3, 1, 1, 0, 0, 0, time.UTC), c.edit(n, `{"ends_at": "2099-03-01T10:00:00+09:00"}`).EndsAt)
}

// After easy-digital-downloads #5642: every part must agree on whether case matters.
func TestFieldIDsThatACollationFindsEqualAreDifferentUsers(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		ids := []string{"Bob", "bob", "böb", "7", "007", "7.0", "\uac00", "\u1100\u1161", "😀", "😁"}
		c := a.stock(20)
		assert.Equal(t, tally{"ISSUED": len(ids)}, c.rush(ids, a, b))
		c.requireKept(len(ids))
		must(b.api.Redeem(t.Context(), c.ID, "Bob", "order-1"))(t)
		assert.Equal(t, "issued", must(b.api.Holding(t.Context(), c.ID, "bob"))(t).Status)
		assert.Empty(t, must(b.api.Audit(t.Context(), c.ID))(t).Problems)
	})
}

// After easy-digital-downloads #282: saving a coupon must not write its counts.
func TestFieldRenameInMidDropLeavesTheCountsAlone(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(1000)
		c.interrupt(func() {
			before := len(c.winners())
			assert.GreaterOrEqual(t, int(c.edit(b, `{"name": "Summer sale"}`).IssuedQuantity), before)
		}, a, b)
		c.requireKept(1000)
		assert.Equal(t, "Summer sale", must(a.api.Get(t.Context(), c.ID))(t).Name)
	})
}

// After redis-rb #953: a command whose reply is lost may still have run.
func TestFieldScriptRunsButItsReplyIsLost(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	redis := testbed.ProxyFor(t, d.redis.Addr)
	n := d.serve("--redis", d.redis.URLVia(redis.Addr))
	c := n.stock(3)
	c.win(n, "first") // loads the script, so that the next call runs it

	redis.DropReply("unlucky")
	assert.Equal(t, "OUTCOME_UNKNOWN", c.claim(n, "unlucky").Code)
	assert.Equal(t, tally{"ALREADY_ISSUED": 1}, c.insist([]string{"unlucky"}, n))
	c.win(n, "third")
	c.requireKept(3)
}

// After Twilio's 2013 billing post-mortem: a Redis that has lost its data must not
// be believed.
func TestFieldRedisComesBackEmpty(t *testing.T) {
	t.Parallel()
	d := deployOn(t, testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true}), testbed.DatabaseFor(t))
	a, b := d.serve("--durability=memory"), d.serve("--durability=memory")
	c := a.stock(100)
	c.grant(a, users(1, 30))
	c.requireKept(30)
	release := d.holdRows()
	c.grant(a, users(31, 60))

	require.NoError(t, d.redis.Restart())
	throughout(recoveryTime, func() {
		require.Equal(t, http.StatusServiceUnavailable, c.claim(b, "too-early").Status, "the store alone would offer the 30 that are still queued")
	})
	release()
	assert.Equal(t, tally{"ALREADY_ISSUED": 60, "ISSUED": 40, "SOLD_OUT": 100}, c.insist(users(1, 200), a, b))
	c.requireKept(100)
}

// After the same post-mortem: nothing may be won on a Redis that takes no writes.
func TestFieldRedisComesBackReadOnly(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(100)
	c.grant(n, users(1, 60))

	require.NoError(t, d.redis.Client().Do(t.Context(), "REPLICAOF", "127.0.0.1", deadAddr(t).Number).Err())
	for _, user := range users(61, 70) {
		assert.Contains(t, []string{"UNAVAILABLE", "RECOVERING"}, c.claim(n, user).Code)
	}
	require.NoError(t, d.redis.Client().Do(t.Context(), "REPLICAOF", "NO", "ONE").Err())
	assert.Equal(t, tally{"ALREADY_ISSUED": 60, "ISSUED": 40, "SOLD_OUT": 100}, c.insist(users(1, 200), n))
	c.requireKept(100)
}
