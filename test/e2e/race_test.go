package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

// serveWithRaceDetector starts an instance that fails the test if it meets a data race.
func (d *deployment) serveWithRaceDetector(flags ...string) *instance {
	t := d.t
	t.Helper()
	process := testbed.CoupondFor(t, testbed.CoupondOptions{
		Binary: must(testbed.BuildCoupond(t.Context(), "-race"))(t),
		Args:   slices.Concat(d.flags, []string{"--shutdown-delay=0s"}, flags),
		// This overrides a developer's own setting, which could send the reports elsewhere.
		Env: []string{"GORACE=log_path=stderr"},
	})
	t.Cleanup(func() {
		// The shutdown can race too, so the log is read after it.
		assert.NoError(t, process.Stop())
		if _, report, found := strings.Cut(process.Log(), "WARNING: DATA RACE"); found {
			t.Errorf("coupond has a data race:%s", report)
		}
	})
	return d.attach(process)
}

// It is not parallel, since the detector makes an instance several times slower.
func TestBusyDropHasNoDataRace(t *testing.T) {
	const total = 1500
	d := deploy(t)
	a := d.serveWithRaceDetector(takingTokens...)
	b := d.serveWithRaceDetector(append([]string{"--queue", "pool"}, takingTokens...)...)
	c := a.stock(total)
	c.insist([]string{"user-1"}, a)

	// A slow instance may ask for a retry, but it may not refuse for good.
	served := func(code string) {
		assert.Contains(t, []string{"", "UNAVAILABLE", "RECOVERING", "OUTCOME_UNKNOWN"}, code)
	}
	shop := newTraffic(t)
	for i, n := range []*instance{a, b} {
		shopper := n.asUser("user-1")
		shop.repeat(fmt.Sprint("wallet-", i), func(int) {
			served(codeOf(n.crowd.Wallet(t.Context(), c.newestWinner(), client.Cursor{})))
			served(codeOf(shopper.crowd.Holding(t.Context(), c.ID, "")))
		})
		shop.repeat(fmt.Sprint("checkout-", i), func(round int) {
			user, order := c.newestWinner(), fmt.Sprintf("order-%d-%d", i, round)
			if code := codeOf(n.crowd.Redeem(t.Context(), c.ID, user, order)); code != "ALREADY_REDEEMED" {
				served(code)
			}
			served(codeOf(n.crowd.Release(t.Context(), c.ID, user, order)))
		})
		shop.repeat(fmt.Sprint("console-", i), func(int) {
			for _, path := range []string{"/coupons", "/metrics", c.path("/stats"), c.path("/issuances"), c.path("/history"), c.path("/audit")} {
				served(n.call(http.MethodGet, path, "").code())
			}
		})
	}

	c.interrupt(func() {
		edits := []string{`{"total_quantity": 3000}`, `{"name": "Summer sale"}`, fmt.Sprintf(`{"total_quantity": %d}`, total)}
		for i, edit := range edits {
			until(t, func() bool { return c.patch([]*instance{a, b}[i%2], edit).status == http.StatusOK })
		}
		shop.awaitRounds(2)
	}, a, b)
	// A crowd after the sell-out is answered from memory, which is a path of its own.
	assert.Equal(t, tally{"SOLD_OUT": 1000}, c.insist(users(5001, 6000), a, b))
	shop.stop()
	c.requireKept(total)
	require.Positive(t, d.number(t, "SELECT COUNT(*) FROM history WHERE action = 'redeem'"))

	// A restart of Redis brings in recovery, and archiving frees the gate.
	require.NoError(t, d.redis.Restart())
	assert.Equal(t, tally{"ALREADY_ISSUED": 100}, c.insist(users(1, 100), a, b))
	until(t, func() bool { return codeOf(b.api.Archive(t.Context(), c.ID)) == "" })
}
