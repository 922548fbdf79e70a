package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

func TestLoweringInMidDropFailsNoRequest(t *testing.T) {
	const claimants = 8
	// It is not parallel, since a starved instance answers 503 whatever the edits do.
	d := deploy(t)
	instances := []*instance{d.serve(), d.serve()}
	c := instances[0].stock(1_000_000)
	c.win(instances[0], "first")

	crowd := newTraffic(t)
	for i := range claimants {
		n := instances[i%2]
		crowd.repeat(fmt.Sprint("claimant-", i), func(round int) {
			user := fmt.Sprintf("claimant-%d-%d", i, round)
			answer := c.claimBy(n.crowd, user)
			assert.Contains(t, []string{"ISSUED", "SOLD_OUT"}, answer.Code, "the claim of %s", user)
		})
	}
	for i, n := range instances {
		crowd.repeat(fmt.Sprint("wallet-", i), func(int) {
			newest := c.newestWinner()
			wallet, err := n.crowd.Wallet(t.Context(), newest, client.Cursor{})
			assert.NoError(t, err, "the wallet of %s", newest)
			assert.Len(t, wallet.Items, 1, "the wallet of %s", newest)
		})
		crowd.repeat(fmt.Sprint("look-up-", i), func(int) {
			assert.Empty(t, codeOf(n.crowd.Holding(t.Context(), c.ID, c.newestWinner())))
			assert.Equal(t, "NOT_ISSUED", codeOf(n.crowd.Holding(t.Context(), c.ID, "stranger")))
		})
		crowd.repeat(fmt.Sprint("list-", i), func(int) {
			// Only the last page has to ask the gate for issuances without a row.
			assert.Empty(t, codeOf(n.crowd.AllIssuances(t.Context(), c.ID)))
		})
	}

	for i, total := range []int{900_000, 800_000, 700_000, 600_000} {
		crowd.awaitRounds(2)
		edited := c.edit(instances[i%2], fmt.Sprintf(`{"total_quantity": %d}`, total))
		require.EqualValues(t, total, edited.TotalQuantity)
	}
	total := c.lowerToNearlySoldOut(instances[0])
	until(t, func() bool { return t.Failed() || len(c.winners()) >= total })
	crowd.awaitRounds(2)
	crowd.stop()

	for _, n := range instances {
		assert.Equal(t, "SOLD_OUT", c.claim(n, "late").Code)
	}
	c.requireKept(total)
}

// lowerToNearlySoldOut sets the total a little above the wins so far, and returns it.
// If claims pass that total before the edit does, it tries again with more room.
func (c *coupon) lowerToNearlySoldOut(n *instance) int {
	c.t.Helper()
	for room := 500; ; room *= 2 {
		total := len(c.winners()) + room
		edited := c.patch(n, fmt.Sprintf(`{"total_quantity": %d}`, total))
		if edited.code() != "TOTAL_BELOW_ISSUED" {
			require.EqualValues(c.t, total, decode[client.Coupon](c.t, edited).TotalQuantity)
			return total
		}
	}
}
