package store

import (
	"errors"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func addCounter(name string) statement {
	return statement{text: "INSERT INTO counters (name, value) VALUES (?, 0)", args: []any{name}}
}

func readTestCounters(into *[]string) statement {
	return statement{
		text: "SELECT name FROM counters WHERE name LIKE 'test%' ORDER BY name",
		scan: intoStruct(func(row struct{ Name string }) { *into = append(*into, row.Name) }),
	}
}

func TestStatementsRunInOrderAndStopAtTheFirstFailure(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		var before, between, after []string
		err := s.execAll(t.Context(), s.changes,
			readTestCounters(&before), addCounter("test-a"), readTestCounters(&between), addCounter("test-a"), addCounter("test-b"))
		assert.True(t, s.isDuplicate(err), "%v", err)
		require.NoError(t, s.execAll(t.Context(), s.changes, readTestCounters(&after)))
		assert.Equal(t, [][]string{nil, {"test-a"}, {"test-a"}}, [][]string{before, between, after})
	})
}

func TestFirstStatementIsInsideItsTransaction(t *testing.T) {
	// The driver prepares a statement that is longer than the limit with its values in it.
	s := closing(t)(OpenMySQL(t.Context(), testbed.DatabaseFor(t).DSN()+"?maxAllowedPacket=4096", nil, Migrate))
	undone := errors.New("undone")
	for _, padding := range []int{0, 8192} {
		err := s.transact(t.Context(), s.changes, func(tx *sqlx.Tx) error {
			_, err := tx.ExecContext(t.Context(), "INSERT INTO counters (name, value) VALUES ('test', LENGTH(?))", strings.Repeat("x", padding))
			require.NoError(t, err)
			return undone
		})
		require.ErrorIs(t, err, undone)
		var left []string
		require.NoError(t, s.execAll(t.Context(), s.reads, readTestCounters(&left)))
		assert.Empty(t, left, "with %d bytes", padding)
	}
}
