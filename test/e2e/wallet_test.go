package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

func TestWalletPagesPendingWinsAmongStoredOnes(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	var coupons []*coupon
	for range 9 {
		coupons = append(coupons, a.stock(10))
	}
	for _, i := range []int{1, 4, 5} {
		coupons[i].win(a, "collector")
		coupons[i].requireKept(1)
	}
	release := d.holdRows()
	for _, i := range []int{0, 2, 3, 7, 8} {
		coupons[i].win(a, "collector")
	}
	coupons[6].win(a, "another user")

	requireWhole := func() {
		for _, limit := range []int{1, 2, 3, 8, 100} {
			var ids []int64
			read := func(at client.Cursor) (client.Page[client.Issuance], error) {
				return b.api.Wallet(t.Context(), "collector", at)
			}
			for _, item := range allPages(t, limit, read) {
				ids = append(ids, item.CouponID)
				won := coupons[item.CouponID-1].shown["collector"]
				assert.Equal(t, fmt.Sprint(won.Serial, won.IssuedAt, "issued"), fmt.Sprint(item.Serial, item.IssuedAt, item.Status))
			}
			require.Equal(t, []int64{1, 2, 3, 4, 5, 6, 8, 9}, ids, "by %d", limit)
		}
	}
	requireWhole()
	assert.Equal(t, "issued", must(b.api.Holding(t.Context(), coupons[8].ID, "collector"))(t).Status)
	assert.Equal(t, "NOT_ISSUED", codeOf(b.api.Holding(t.Context(), coupons[6].ID, "collector")))
	require.Equal(t, 3, d.number(t, "SELECT COUNT(*) FROM issuances"), "the others were shown without rows")

	release()
	requireWhole()
	until(t, func() bool { return d.ledgerEntries(t) == 0 })
	requireWhole()
	index := d.keys(t, "coupond:*:pending")
	require.Len(t, index, 1)
	assert.EqualValues(t, 1, d.redis.Client().HLen(t.Context(), index[0]).Val(), "only the home is left")
}

func TestWalletUnderCommitShowsNoWinThatLacksItsRow(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve("--durability=commit")
	c := n.stock(10)
	release := d.holdRows()
	require.Equal(t, "OUTCOME_UNKNOWN", c.claim(n, "ann").Code)
	assert.Equal(t, "UNAVAILABLE", n.wallet("ann"))
	assert.Equal(t, "UNAVAILABLE", codeOf(n.api.Holding(t.Context(), c.ID, "ann")))
	assert.Equal(t, "[]", n.wallet("bystander"))

	release()
	assert.Equal(t, "[1]", n.wallet("ann"))
	assert.Equal(t, 1, c.rows(t))
}

// The winner's instance is dead, so the wallet's is the only one that can have the win.
func TestWinThatAWalletHasShownSurvivesAFlush(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(10)
	release := d.holdRows()
	c.win(a, "ann")
	a.Kill()
	require.Equal(t, "[1]", b.wallet("ann"))

	d.flush()
	release()
	until(t, func() bool { return c.rows(t) == 1 })
}
