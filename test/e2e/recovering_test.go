package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

// wallet returns the IDs of the coupons in a user's wallet, such as "[1 2]", or a refusal's code.
func (n *instance) wallet(user string) string {
	page, err := n.api.Wallet(n.d.t.Context(), user, client.Cursor{})
	if err != nil {
		return codeOf(page, err)
	}
	var ids []int64
	for _, item := range page.Items {
		ids = append(ids, item.CouponID)
	}
	return fmt.Sprint(ids)
}

// key is the pattern of one of the coupon's keys in Redis.
func (c *coupon) key(name string) string { return fmt.Sprintf("coupond:*}:%d:*:%s", c.ID, name) }

func TestWalletNeverLacksAWinThatRedisHasLost(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*deployment, testbed.Snapshot){
		"to a flush":         func(d *deployment, _ testbed.Snapshot) { d.flush() },
		"to an old snapshot": func(d *deployment, early testbed.Snapshot) { require.NoError(d.t, d.redis.RestartFrom(early)) },
		"with one key":       func(d *deployment, _ testbed.Snapshot) { d.lose("coupond:*:pending") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t)
			a, b := d.serve(), d.serve()
			c := a.stock(10)
			early := must(d.redis.Snapshot(t.Context()))(t)
			release := d.holdRows()
			c.win(a, "ann")

			lose(d, early)
			readers := newTraffic(t)
			for name, n := range map[string]*instance{"the winner's instance": a, "another instance": b} {
				readers.repeat(name, func(int) {
					if !assert.Contains(t, orRetry("[1]"), n.wallet("ann"), name) {
						readers.cancel()
					}
				})
			}
			throughout(recoveryTime, func() { require.NoError(t, readers.running.Err()) })
			release()
			until(t, func() bool { return b.wallet("ann") == "[1]" })
			readers.stop()
			c.requireKept(1)
		})
	}
}

func TestRecoveringCouponBlocksOnlyTheWalletsThatCannotBeKnown(t *testing.T) {
	t.Parallel()
	for access, want := range map[string]map[string][]string{
		// Anyone without a row may be the winner whom the gate has lost.
		"user": {"holder": {"[1 2]"}, "bystander": orRetry("[1]"), "winner": orRetry("[2]")},
		// Users never see this one, whoever has won it.
		"backend": {"holder": {"[1]"}, "bystander": {"[1]"}, "winner": {"[]"}},
	} {
		t.Run(access, func(t *testing.T) {
			t.Parallel()
			d := deploy(t)
			n := d.serve(takingTokens...)
			sound, broken := n.stock(10), n.create(client.Terms{TotalQuantity: 10, Access: access})
			sound.grant(n, []string{"holder", "bystander"})
			broken.win(n, "holder")
			sound.requireKept(2)
			broken.requireKept(1)

			d.holdRows()
			broken.win(n, "winner")
			d.lose(broken.key("holders"))
			require.Equal(t, "RECOVERING", broken.claim(n, "late").Code)
			for user, answers := range want {
				assert.Contains(t, answers, n.asUser(user).wallet(user), "the wallet of the %s", user)
			}
		})
	}
}

func TestRecoveringCouponThatStillHasItsHoldersBlocksNoBystander(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	sound, broken := n.stock(10), n.stock(10)
	sound.win(n, "bystander")
	sound.requireKept(1)

	release := d.holdRows()
	broken.win(n, "winner")
	d.lose(broken.key("ledger"))
	require.Equal(t, "RECOVERING", broken.claim(n, "late").Code)
	assert.Equal(t, "[1]", n.wallet("bystander"))
	assert.Contains(t, orRetry("[2]"), n.wallet("winner"))
	release()
	until(t, func() bool { return n.wallet("winner") == "[2]" })
}

func TestAuditOverHTTPDoesNotPassAClosedGate(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(100)
	release := d.holdRows()
	c.grant(n, users(1, 60))
	d.flush()

	report := must(n.api.Audit(t.Context(), c.ID))(t)
	assert.Equal(t, "recovering", report.Gate)
	assert.False(t, report.OK)
	assert.NotEmpty(t, report.Problems)

	release()
	eventually(t, func(collect *assert.CollectT) {
		report, err := n.api.Audit(t.Context(), c.ID)
		require.NoError(collect, err)
		assert.Equal(collect, client.Report{OK: true, Total: 100, Gate: "open", Holders: 60, Rows: 60, Problems: []string{}}, report)
	})
}

func TestLogNamesTheMismatchThatKeepsAGateClosed(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(1000)
	c.grant(n, users(1, 738))
	c.requireKept(738)
	d.exec("DELETE FROM issuances WHERE serial = 7")
	d.flush()

	require.Equal(t, "RECOVERING", c.claim(n, "late").Code)
	until(t, func() bool { return len(n.warnings(`"coupon":1`)) > 0 })
	assert.Regexp(t, `\b737 rows.*issued_quantity\D+738\b`, n.warnings(`"coupon":1`)[0])
}

// limitMemory with 1 makes Redis refuse every write, and with 0 take them again.
func (d *deployment) limitMemory(bytes int) {
	d.t.Helper()
	require.NoError(d.t, d.redis.Client().ConfigSet(d.t.Context(), "maxmemory", fmt.Sprint(bytes)).Err())
}

func TestRepairThatFailsIsLoggedWithItsCause(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(10)
	d.limitMemory(1)
	d.lose(c.key("state"))

	eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, strings.Join(n.warnings(`"coupon":1`), ""), "OOM")
	})
	d.limitMemory(0)
	assert.Equal(t, tally{"ISSUED": 1}, c.insist([]string{"ann"}, n))
}

func TestCreatingWhileRedisIsFullIsNoSuccess(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	const terms = `{"key": "friday", "name": "Friday", "total_quantity": 10}`
	d.limitMemory(1)
	for _, attempt := range []string{"first", "repeated"} {
		created := n.call(http.MethodPost, "/coupons", terms)
		require.Equal(t, http.StatusServiceUnavailable, created.status, "%s attempt: %s", attempt, created.body)
	}
	assert.NotEmpty(t, n.warnings("OOM"))

	d.limitMemory(0)
	created := decode[client.Coupon](t, n.call(http.MethodPost, "/coupons", terms))
	assert.Equal(t, client.Issued, must(n.api.Claim(t.Context(), created.ID, "ann"))(t).Code)
	assert.Equal(t, 1, d.number(t, "SELECT COUNT(*) FROM coupons"))
}
