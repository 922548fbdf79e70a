package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCleanupDeletesFinishedCouponsRowsWhileAnInstanceServes(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	first, second, valid, live := n.used(3), n.used(3), n.used(3), n.stock(100)
	first.expire("TRUE")
	second.expire("TRUE")
	live.grant(n, users(1, 60))
	issuances := func() []int { return []int{first.rows(t), second.rows(t), valid.rows(t)} }

	o := d.follow("Cleanup")
	assert.Contains(t, o.do("purge").stdout, "is finished")
	assert.Equal(t, []int{3, 3, 3}, issuances())
	o.Export("COUPON", fmt.Sprint(first.ID))
	o.do("purge")
	assert.Equal(t, []int{0, 3, 3}, issuances())
	o.do("purge --all")
	assert.Equal(t, []int{0, 0, 3}, issuances())

	assert.EqualValues(t, 3, must(n.api.Get(t.Context(), first.ID))(t).IssuedQuantity)
	assert.Equal(t, "[3 4]", n.wallet("user-3"))
	live.requireSellsOutWithNoHold(n)
}
