package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/issuance"
)

func TestDropGoesOnThroughAMySQLOutageLongerThanTheLease(t *testing.T) {
	t.Parallel()
	d := deployAlone(t)
	a, b := d.serve(), d.serve()
	c := a.stock(10_000)
	d.database.Server.Kill()
	wins := 0
	throughout(issuance.InstanceLease+2*time.Second, func() {
		wins++
		c.win([]*instance{a, b}[wins%2], fmt.Sprint("user-", wins))
	})
	assert.Equal(t, "open", must(b.api.Get(t.Context(), c.ID))(t).State)
	assert.Equal(t, "UNAVAILABLE", c.act(a, "redeem", "user-1", "A"))
	assert.Equal(t, "UNAVAILABLE", must(a.api.Claim(t.Context(), c.ID+1, "user-1"))(t).Code, "the store may know a coupon that the instance does not")

	require.NoError(t, d.database.Server.Restart())
	c.requireKept(wins)
}

func TestCheckoutGoesOnThroughARedisOutage(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(10)
	c.grant(n, users(1, 5))
	c.requireKept(5)

	d.redis.Kill()
	assert.Equal(t, "redeemed by A", c.act(n, "redeem", "user-1", "A"))
	assert.Equal(t, "issued", c.act(n, "release", "user-1", "A"))
	assert.Equal(t, "UNAVAILABLE", c.act(n, "redeem", "stranger", "B"), "only the gate can say that a user has not won")
	assert.Equal(t, "UNAVAILABLE", c.claim(n, "user-6").Code)
	assert.Equal(t, "UNAVAILABLE", c.patch(n, `{"total_quantity": 5}`).code())
	assert.Equal(t, "UNAVAILABLE", codeOf(n.api.Create(t.Context(), c.Terms)))
	assert.EqualValues(t, 5, must(n.api.Get(t.Context(), c.ID))(t).IssuedQuantity)
	assert.Equal(t, http.StatusOK, n.call(http.MethodGet, "/readyz", "").status)

	require.NoError(t, d.redis.Restart())
	assert.Equal(t, tally{"ALREADY_ISSUED": 5, "ISSUED": 5, "SOLD_OUT": 5}, c.insist(users(1, 15), n))
	c.requireKept(10)
	assert.Len(t, must(n.api.Coupons(t.Context(), client.Cursor{}))(t).Items, 1)
}

func TestEditHoldsOnAnInstanceThatSleptThroughIt(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(takingTokens...), d.serve(takingTokens...)
	paused, hidden := a.stock(10), a.stock(10)
	b.Pause()
	paused.edit(a, `{"paused": true}`)
	hidden.edit(a, `{"access": "backend"}`)
	created := a.stock(10)
	b.Resume()

	assert.Equal(t, "COUPON_NOT_FOUND", hidden.claim(b.asUser("ann"), "ann").Code)
	assert.Equal(t, "PAUSED", paused.claim(b, "ann").Code)
	assert.Equal(t, tally{"ISSUED": 1}, created.insist([]string{"ann"}, b))
}
