package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSQLiteFindsUsersWithoutReadingTheWholeCoupon(t *testing.T) {
	s := closing(t)(OpenFolder(t.Context(), t.TempDir(), Migrate))
	var keys []userKey
	for n := range int64(maxShared) {
		keys = append(keys, userKey{n, "ann"}, userKey{n, "bob"})
	}
	for name, query := range map[string]statement{
		"one coupon":   s.selectByKeys([]userKey{{1, "ann"}, {1, "bob"}, {1, "eve"}}, "", nil),
		"two coupons":  s.selectByKeys([]userKey{{1, "ann"}, {1, "bob"}, {1, "eve"}, {2, "ann"}}, "", nil),
		"many coupons": s.selectByKeys(keys, "", nil),
		"releases":     s.selectReleases(keys, nil),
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
