package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestSecondInstanceOnAnotherRedisIsRefused(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a := d.serve()
	c := a.stock(100)
	c.grant(a, users(1, 10))

	assert.Contains(t, d.onNewRedis().refusal(), "--redis")
	assert.Contains(t, d.refusal("--redis", d.redis.URL()+"/1"), "--redis", "another database of the same server")
	assert.Equal(t, 1, d.number(t, "SELECT epoch FROM coupons"), "the gate was left alone")

	b := d.serve("--redis", d.redis.URLVia(testbed.ProxyFor(t, d.redis.Addr).Addr))
	assert.Equal(t, tally{"ISSUED": 90, "SOLD_OUT": 10}, c.rush(users(11, 110), a, b), "the same Redis under another URL")
	c.requireKept(100)
	d.awaitHeartbeats(2)
}

func TestInstanceThatStartsStraightAfterAFlushIsNotRefused(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a := d.serve()
	c := a.stock(100)
	c.grant(a, users(1, 60))
	d.flush()
	b := d.serve()
	require.NoError(t, a.Stop())
	c.requireSellsOutWithNoHold(b)
}

// moveToNewRedis follows the procedure from its second step, and returns how the audit ended.
func (c *coupon) moveToNewRedis() (*instance, exit) {
	c.t.Helper()
	o := c.d.follow("Moving to a new Redis")
	c.d = c.d.onNewRedis()
	o.Export("NEW_REDIS", c.d.redis.URL())
	o.do("sweep")
	return o.serve(c.d), o.try("audit")
}

func TestMovingToANewRedisNeedsNoHold(t *testing.T) {
	t.Parallel()
	n := deploy(t).serve()
	c := n.stock(100)
	c.grant(n, users(1, 60))
	require.NoError(t, n.Stop())

	n, audited := c.moveToNewRedis()
	assert.Zero(t, audited.status, audited.stdout)
	c.requireSellsOutWithNoHold(n)
}

func TestMovingToANewRedisAfterAKillKeepsEveryWin(t *testing.T) {
	t.Parallel()
	n := deploy(t).serve()
	c := n.stock(100)
	c.dieWithWins(n, users(1, 60), kill)

	n, audited := c.moveToNewRedis()
	assert.Equal(t, 1, audited.status, audited.stdout)
	assert.Equal(t, tally{"ALREADY_ISSUED": 60, "PAUSED": 10}, c.insist(users(1, 70), n))
	assert.Zero(t, c.d.run("resume", n.hold().ID).status)
	c.requireSellsOutWithNoHold(n)
}

func TestMovingFromEmbeddedModeToMySQLGoesOnWithTheDrop(t *testing.T) {
	t.Parallel()
	embedded, d := embed(t), deploy(t)
	n := embedded.serve()
	c := n.stock(100)
	c.grant(n, users(1, 60))
	require.Equal(t, "redeemed by A", c.act(n, "redeem", "user-1", "A"))
	require.NoError(t, n.Stop())

	o := d.follow("From embedded mode to MySQL")
	o.Export("FOLDER", embedded.folder())
	o.do("copy-store")
	n, c.d = o.serve(d), d
	o.do("audit")
	assert.Equal(t, "ALREADY_REDEEMED", c.act(n, "redeem", "user-1", "B"))
	c.requireSellsOutWithNoHold(n)
	assert.Contains(t, embedded.refusal(), "MySQL")
}
