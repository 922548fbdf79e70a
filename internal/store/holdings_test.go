package store

import (
	"context"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// explainer notes how SQLite runs each query.
type explainer struct {
	*sqlx.DB
	plans []string
}

func (e *explainer) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	var plan string
	if err := e.QueryRowContext(ctx, "EXPLAIN QUERY PLAN "+query, args...).Scan(new(int), new(int), new(int), &plan); err != nil {
		return nil, err
	}
	e.plans = append(e.plans, plan)
	return e.DB.QueryxContext(ctx, query, args...)
}

func TestSQLiteFindsUsersWithoutReadingTheWholeCoupon(t *testing.T) {
	s := closing(t)(OpenFolder(t.Context(), t.TempDir(), Migrate))
	db := &explainer{DB: s.reads}
	_, err := s.holdingsOf(t.Context(), db, 1, []string{"ann", "bob", "eve"})
	require.NoError(t, err)
	require.Len(t, db.plans, 1)
	assert.Contains(t, db.plans[0], "(user_id=? AND coupon_id=?)")
}
