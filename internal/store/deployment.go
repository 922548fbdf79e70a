package store

import (
	"context"
	"strings"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// Head is what an instance reads of the deployment at each poll.
type Head struct {
	// Deployment is the ID that the database holds now.
	Deployment string `db:"id"`
	Revision   int64  `db:"revision"`
	// Restores counts the times that a restored database was adopted.
	Restores     int64 `db:"restores"`
	LastCouponID int64 `db:"last_coupon_id"`
	issuance.Hold
}

// Head returns the deployment as it is now.
func (s *Store) Head(ctx context.Context) (head Head, err error) {
	err = s.heartbeat.GetContext(ctx, &head, `SELECT id, revision, restores, hold_id, hold_reason, held_at,
		(SELECT COALESCE(MAX(coupons.id), 0) FROM coupons) AS last_coupon_id FROM deployment`)
	return head, err
}

// lastRevision is SQL for the highest revision that has been taken.
const lastRevision = "(SELECT revision FROM deployment)"

// takeRevisions returns the statements that take the next n revisions, and read the last.
// They lock the deployment's row until the commit, so that revisions commit in order. Every
// change waits for that lock, so whatever may have to wait for another should come before.
func takeRevisions(n int, last *int64) []statement {
	return []statement{
		{text: "UPDATE deployment SET revision = revision + ?", args: []any{n}},
		{text: "SELECT revision FROM deployment", scan: func(rows *sqlx.Rows) error { return rows.Scan(last) }},
	}
}

// nextRevision takes one revision, and then runs statements that may use [lastRevision].
func (s *Store) nextRevision(ctx context.Context, tx *sqlx.Tx, then ...statement) (revision int64, _ error) {
	err := s.execAll(ctx, tx, append(takeRevisions(1, &revision), then...)...)
	return revision, err
}

// ChangedSince returns up to limit coupons that changed after a revision, in order. It
// leaves out those that were freed, and last changed, by revision skipFreed.
func (s *Store) ChangedSince(ctx context.Context, revision, skipFreed int64, limit int) ([]Coupon, error) {
	return queryCoupons(ctx, s.heartbeat, "WHERE revision > ? AND (NOT freed OR revision > ?) ORDER BY revision LIMIT ?", revision, skipFreed, limit)
}

// FreedCoupons returns the freed coupons that have any of the IDs or keys.
func (s *Store) FreedCoupons(ctx context.Context, ids []int64, keys []string) ([]Coupon, error) {
	where := "id IN " + idList(append([]int64{0}, ids...))
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = key
	}
	if len(keys) > 0 {
		where += " OR coupon_key IN (?" + strings.Repeat(", ?", len(keys)-1) + ")"
	}
	return queryCoupons(ctx, s.reads, "WHERE freed AND ("+where+")", args...)
}
