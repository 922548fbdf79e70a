package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestSQLiteFindsUsersWithoutReadingTheWholeCoupon(t *testing.T) {
	s := closing(t)(OpenFolder(t.Context(), t.TempDir(), Migrate))
	var orders []issuance.Event
	var keys []userKey
	for n := range int64(maxShared) {
		order := issuance.Event{CouponID: n, UserID: "ann", OrderID: "A"}
		orders, keys = append(orders, order), append(keys, keyOf(order))
	}
	for name, query := range map[string]statement{
		"one coupon":   s.selectByKeys([]userKey{{1, "ann"}, {1, "bob"}, {1, "eve"}}, "", nil),
		"two coupons":  s.selectByKeys([]userKey{{1, "ann"}, {1, "bob"}, {1, "eve"}, {2, "ann"}}, "", nil),
		"many coupons": s.selectByKeys(keys, "", nil),
		"releases":     s.selectReleases(orders, nil),
	} {
		var steps []struct {
			ID, Parent, NotUsed int
			Detail              string
		}
		require.NoError(t, s.reads.SelectContext(t.Context(), &steps, "EXPLAIN QUERY PLAN "+query.text, query.args...))
		require.NotEmpty(t, steps)
		for _, step := range steps {
			assert.Regexp(t, `^MULTI-INDEX OR$|^INDEX \d+$|^SEARCH .*user_id=\?`, step.Detail, name)
		}
	}
}
