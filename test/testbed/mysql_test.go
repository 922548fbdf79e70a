package testbed_test

import (
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestDatabasesAreSeparate(t *testing.T) {
	for range 2 {
		db, err := sqlx.Open("mysql", testbed.DatabaseFor(t).DSN())
		require.NoError(t, err)
		_, err = db.ExecContext(t.Context(), "CREATE TABLE t (n INT)")
		require.NoError(t, err)
		require.NoError(t, db.Close())
	}
}

func TestMySQLIsDurableByDefaultAndCanRequireTLS(t *testing.T) {
	server := testbed.MySQLFor(t, testbed.MySQLOptions{TLS: true, BufferPoolMB: 64, RedoLogMB: 16})
	database := server.DatabaseFor(t)
	_, err := database.DB.ExecContext(t.Context(), "CREATE TABLE t AS SELECT 7 AS n")
	require.NoError(t, err)
	require.NoError(t, server.Restart())

	var n, flush, poolBytes int
	row := database.DB.QueryRowContext(t.Context(), "SELECT n, @@innodb_flush_log_at_trx_commit, @@innodb_buffer_pool_size FROM t")
	require.NoError(t, row.Scan(&n, &flush, &poolBytes))
	require.Equal(t, []int{7, 1, 64 << 20}, []int{n, flush, poolBytes})

	plain, err := sqlx.Open("mysql", database.DSN())
	require.NoError(t, err)
	defer plain.Close()
	require.Error(t, plain.PingContext(t.Context()))
}
