package testbed_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestSwitchoverLeavesOpenConnectionsOnAStaleReadOnlyServer(t *testing.T) {
	t.Parallel()
	pair := testbed.MySQLPairFor(t, testbed.MySQLOptions{Fast: true})
	db := pair.DatabaseFor(t).DB
	db.MustExecContext(t.Context(), "CREATE TABLE t AS SELECT 0 AS n")

	for round := range 3 {
		old, err := db.Connx(t.Context())
		require.NoError(t, err)
		require.NoError(t, pair.Switchover(t.Context()))
		db.MustExecContext(t.Context(), "UPDATE t SET n = n + 1")

		var stale, fresh int
		require.NoError(t, old.GetContext(t.Context(), &stale, "SELECT n FROM t"))
		require.NoError(t, db.GetContext(t.Context(), &fresh, "SELECT n FROM t"))
		require.Equal(t, []int{round, round + 1}, []int{stale, fresh})
		_, err = old.ExecContext(t.Context(), "DELETE FROM t")
		require.ErrorContains(t, err, "read-only")
		require.NoError(t, old.Close())
	}
}
