package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

// dieWithWins ends an instance while the wins of the users have no rows.
func (c *coupon) dieWithWins(n *instance, ids []string, end func(*instance)) {
	c.t.Helper()
	before := c.rows(c.t)
	release := c.d.holdRows()
	c.grant(n, ids)
	end(n)
	release()
	require.Equal(c.t, before, c.rows(c.t))
}

func kill(n *instance) { n.Kill() }

func (n *instance) resume(id string) reply {
	n.d.t.Helper()
	return n.call(http.MethodPost, "/resume", fmt.Sprintf(`{"hold": %q}`, id))
}

// assertHoldIsExplained checks every place in which an operator would look for the reason.
func assertHoldIsExplained(t *testing.T, n *instance, c *coupon) hold {
	t.Helper()
	held := n.awaitHold()
	require.NotEmpty(t, held.Reason)
	eventually(t, func(t *assert.CollectT) { assert.NotEmpty(t, n.warnings(held.Reason), "the reason in the log") })
	assert.Equal(t, 1.0, n.metric("coupond_hold"))
	report := must(n.api.Audit(t.Context(), c.ID))(t)
	assert.False(t, report.OK)
	assert.Contains(t, strings.Join(report.Problems, "\n"), held.Reason)
	return held
}

func TestUndrainedInstanceAndAnEmptyRedisEndInAHoldThatASweepSettles(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*instance){
		"killed":             kill,
		"shutdown timed out": func(n *instance) { require.Error(n.d.t, n.Stop()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := deploy(t)
			first := old.serve("--shutdown-timeout=500ms")
			drop, other := first.stock(1000), first.stock(10)
			other.win(first, "regular")
			other.requireKept(1)
			drop.dieWithWins(first, users(1, 1000), end)

			d := old.onNewRedis()
			drop.d, other.d = d, d
			n := d.serve()
			require.Equal(t, tally{"PAUSED": 100}, drop.insist(users(1001, 1100), n))
			assert.Equal(t, tally{"ALREADY_ISSUED": 1, "PAUSED": 1}, other.insist([]string{"regular", "newcomer"}, n))
			assert.Len(t, must(n.api.Wallet(t.Context(), "regular", client.Cursor{}))(t).Items, 1)
			assert.Equal(t, "redeemed by A", other.act(n, "redeem", "regular", "A"))
			held := assertHoldIsExplained(t, n, drop)

			o := d.follow("Ending a hold")
			o.Export("OLD_REDIS", old.redis.URL())
			o.Export("HOLD", held.ID)
			audited := o.try("audit")
			assert.Equal(t, 1, audited.status)
			assert.Contains(t, audited.stdout+audited.stderr, held.ID)
			assert.Contains(t, audited.stdout+audited.stderr, held.Reason)
			o.do("sweep")
			assert.Equal(t, 1000, drop.rows(t))
			assert.Equal(t, held, n.hold(), "only an operator lifts a hold")

			o.do("resume")
			assert.Equal(t, tally{"SOLD_OUT": 100}, drop.insist(users(1001, 1100), n))
			assert.Equal(t, tally{"ALREADY_ISSUED": 100}, drop.insist(users(901, 1000), n))
			assert.Equal(t, tally{"ISSUED": 1}, other.insist([]string{"newcomer"}, n))
			o.do("audit")
			drop.requireKept(1000)
			assert.Zero(t, n.hold())
			assert.Zero(t, n.metric("coupond_hold"))
		})
	}
}

func TestKillAndThenAFlushEndInAHold(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(1000)
	c.dieWithWins(a, users(1, 594), func(*instance) {
		a.Kill()
		throughout(3*time.Second, func() { require.Zero(t, b.hold()) })
		d.flush()
	})
	require.Equal(t, tally{"PAUSED": 100}, c.insist(users(1001, 1100), b))
	held := assertHoldIsExplained(t, b, c)
	assert.Equal(t, 1, d.run("audit").status)
	assert.Equal(t, tally{"PAUSED": 1}, b.stock(10).insist([]string{"ann"}, b), "a coupon that is made on hold")

	require.NoError(t, b.Stop())
	d.flush()
	require.NoError(t, b.Restart())
	assert.Equal(t, tally{"PAUSED": 100}, c.insist(users(1001, 1100), b), "a hold outlasts Redis and every instance")
	assert.Equal(t, held, b.hold())
}

func TestKillAndAnyOtherLossInRedisEndInAHold(t *testing.T) {
	t.Parallel()
	for name, loss := range map[string]struct {
		flags []string
		cause func(*deployment, testbed.Snapshot)
	}{
		"the ledger is deleted": {cause: func(d *deployment, _ testbed.Snapshot) { d.lose("coupond:*:ledger") }},
		"a snapshot is behind the store": {cause: func(d *deployment, early testbed.Snapshot) {
			require.NoError(d.t, d.redis.RestartFrom(early))
		}},
		"Redis restarts under memory": {flags: []string{"--durability=memory"}, cause: func(d *deployment, _ testbed.Snapshot) {
			require.NoError(d.t, d.redis.Restart())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t)
			n := d.serve(loss.flags...)
			c := n.stock(100)
			early := must(d.redis.Snapshot(t.Context()))(t)
			c.grant(n, users(1, 10))
			c.requireKept(10)
			c.dieWithWins(n, users(11, 60), kill)

			loss.cause(d, early)
			require.NoError(t, n.Restart())
			require.Equal(t, tally{"PAUSED": 20}, c.insist(users(101, 120), n))
			assertHoldIsExplained(t, n, c)
		})
	}
}

func TestKillAndASnapshotBehindWhatAPeerHasSeenEndInAHold(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(50)
	// No row is ever written, so the store cannot tell that this snapshot is old.
	early := must(d.redis.Snapshot(t.Context()))(t)
	c.dieWithWins(a, users(1, 50), func(*instance) {
		require.Equal(t, "SOLD_OUT", c.claim(b, "late").Code)
		a.Kill()
		require.NoError(t, d.redis.RestartFrom(early))
	})
	require.Equal(t, tally{"PAUSED": 20}, c.insist(users(101, 120), b))
}

func TestResumeLiftsTheHoldThatItNamesAndNoLaterOne(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(100)
	killAndFlush := func(user string) hold {
		a.Kill()
		d.flush()
		require.NoError(t, a.Restart())
		require.Equal(t, tally{"PAUSED": 1}, c.insist([]string{user}, b))
		return b.awaitHold()
	}

	first := killAndFlush("ann")
	assert.Equal(t, "FORBIDDEN", b.as(testbed.APIKey).resume(first.ID).code())
	assert.Equal(t, http.StatusOK, b.resume(first.ID).status)
	assert.Equal(t, tally{"ISSUED": 1}, c.insist([]string{"ann"}, a), "the other instance sells at once")
	assert.Equal(t, http.StatusOK, a.resume(first.ID).status, "a repeat")
	c.requireKept(1)

	second := killAndFlush("bob")
	require.NotEqual(t, first.ID, second.ID)
	late := b.resume(first.ID)
	assert.Equal(t, http.StatusConflict, late.status)
	assert.Equal(t, "HOLD_MISMATCH", late.code())
	assert.Equal(t, 2, d.run("resume", first.ID).status)
	assert.Equal(t, tally{"PAUSED": 1}, c.insist([]string{"bob"}, b))

	assert.Zero(t, d.run("resume").status, "without an ID, the command lifts the hold that stands")
	assert.Equal(t, tally{"ISSUED": 1}, c.insist([]string{"bob"}, b))
	c.requireKept(2)
}

func TestSweepAfterTheResumeParksWinsWhoseStockWasSoldAgain(t *testing.T) {
	t.Parallel()
	old := deploy(t)
	first := old.serve()
	c := first.stock(50)
	c.dieWithWins(first, users(1, 50), kill)
	d := old.onNewRedis()
	n := d.serve()
	require.Equal(t, tally{"PAUSED": 1}, c.insist(users(51, 51), n))
	require.Equal(t, http.StatusOK, n.resume(n.awaitHold().ID).status)
	c.d, c.shown = d, map[string]client.Issuance{}
	require.Equal(t, tally{"ISSUED": 50}, c.insist(users(51, 100), n))
	c.requireKept(50)

	swept := old.run("sweep")
	assert.Contains(t, swept.stdout+swept.stderr, "dead-letters")
	assert.Len(t, d.deadLetters(), 50)
	retried := d.run("dead-letters", "retry", "--raise-total")
	require.Zero(t, retried.status, "%s%s", retried.stdout, retried.stderr)
	assert.Equal(t, tally{"ALREADY_ISSUED": 100, "SOLD_OUT": 10}, c.insist(users(1, 110), n))
	c.requireKept(100)
}

// requireSellsOutWithNoHold takes a coupon of 100, of which 60 are won, to its end.
func (c *coupon) requireSellsOutWithNoHold(n *instance) {
	c.t.Helper()
	require.Equal(c.t, tally{"ALREADY_ISSUED": 60, "ISSUED": 40, "SOLD_OUT": 20}, c.insist(users(1, 120), n))
	c.requireKept(100)
	c.d.awaitHeartbeats(1)
	assert.Zero(c.t, n.hold())
	assert.Zero(c.t, c.d.run("audit", "--wait").status)
}

func TestNoHoldFromAKillNorFromAFlushOnceTheMarkIsGone(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(100)
	c.dieWithWins(a, users(1, 60), kill)
	d.awaitHeartbeats(1)
	assert.Zero(t, b.hold())
	require.Equal(t, 60, c.rows(t), "the mark goes only after the sweep")

	d.flush()
	c.requireSellsOutWithNoHold(b)
}

func TestNoHoldFromAFlushWithABacklog(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(100)
	release := d.holdRows()
	c.grant(n, users(1, 60))
	d.flush()
	require.Equal(t, "RECOVERING", c.claim(n, "too-early").Code)
	release()
	c.requireSellsOutWithNoHold(n)
}

func TestNoHoldWhenEverythingDiesWithTheDisksIntact(t *testing.T) {
	t.Parallel()
	d := deployAlone(t)
	n := d.serve()
	c := n.stock(100)
	d.database.Server.Kill()
	c.grant(n, users(1, 60))
	n.Kill()
	require.NoError(t, d.redis.Restart())
	require.NoError(t, d.database.Server.Restart())
	require.NoError(t, n.Restart())
	c.requireSellsOutWithNoHold(n)
}

func TestNoHoldUnderCommitFromAKillAndAFlush(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve("--durability=commit")
	c := n.stock(100)
	c.grant(n, users(1, 60))
	n.Kill()
	d.flush()
	require.NoError(t, n.Restart())
	c.requireSellsOutWithNoHold(n)
}
