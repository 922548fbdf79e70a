package store

import (
	"context"
	"database/sql"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// How many rows [Store.AllHoldings] reads, and [Store.Recount] counts, at a time.
const (
	scanChunk  = 5000
	countChunk = 20_000
)

// ErrNotIssued is the refusal for a user who has no row of a coupon.
var ErrNotIssued = issuance.Refuse(issuance.NotIssued, "the user holds no issuance of this coupon")

var (
	holdingColumns = columnsOf[issuance.Holding]()
	selectHoldings = holdingColumns.selectFrom("issuances")
)

func scanHoldings(ctx context.Context, db sqlx.ExtContext, visit func(issuance.Holding), tail string, args ...any) error {
	return execJoined(ctx, db, statement{text: selectHoldings + tail, args: args, scan: intoStruct(visit)})
}

func queryHoldings(ctx context.Context, db sqlx.ExtContext, tail string, args ...any) (holdings []issuance.Holding, _ error) {
	err := scanHoldings(ctx, db, func(h issuance.Holding) { holdings = append(holdings, h) }, tail, args...)
	return holdings, err
}

// holdingsByKey are rows that have been read.
type holdingsByKey map[userKey]issuance.Holding

func (found holdingsByKey) add(h issuance.Holding) { found[userKey{h.CouponID, h.UserID}] = h }

// selectByKeys returns a statement that gives visit the rows that have some keys.
func (s *Store) selectByKeys(keys []userKey, lock string, visit func(issuance.Holding)) statement {
	where, args := whereKeyIn(keys)
	return statement{text: selectHoldings + s.byUser + where + lock, args: args, scan: intoStruct(visit)}
}

// whereKeyIn returns a condition with a list of users for each coupon, which costs MySQL
// far less to plan than a term for each key.
func whereKeyIn(keys []userKey) (where string, args []any) {
	byCoupon := map[int64][]any{}
	for _, key := range keys {
		byCoupon[key.couponID] = append(byCoupon[key.couponID], key.user)
	}
	conditions, args := make([]string, 0, len(byCoupon)), make([]any, 0, len(keys))
	for id, users := range byCoupon {
		conditions = append(conditions, "(coupon_id = "+digits(id)+" AND user_id IN (?"+strings.Repeat(",?", len(users)-1)+"))")
		args = append(args, users...)
	}
	return " WHERE " + strings.Join(conditions, " OR "), args
}

func (s *Store) holdingsOf(ctx context.Context, db sqlx.ExtContext, couponID int64, users []string) (map[string]issuance.Holding, error) {
	byUser := map[string]issuance.Holding{}
	for chunk := range slices.Chunk(users, usersPerQuery) {
		keys := make([]userKey, len(chunk))
		for i, user := range chunk {
			keys[i] = userKey{couponID, user}
		}
		if err := s.execAll(ctx, db, s.selectByKeys(keys, "", func(h issuance.Holding) { byUser[h.UserID] = h })); err != nil {
			return nil, err
		}
	}
	return byUser, nil
}

// HoldingsOf returns, by user, the rows that the given users have of a coupon.
func (s *Store) HoldingsOf(ctx context.Context, couponID int64, users []string) (map[string]issuance.Holding, error) {
	return s.holdingsOf(ctx, s.wallets, couponID, users)
}

// Recount is a coupon's total and counter beside the number of its rows.
type Recount struct {
	Total, Counter, Rows int64
	// Purged says that rows have been deleted on purpose, so Rows may be below Counter.
	Purged bool
}

// Recount counts a coupon's rows in the same snapshot as it reads the counter, a
// chunk at a time so that no one statement runs for long.
func (s *Store) Recount(ctx context.Context, couponID int64) (n Recount, err error) {
	tx, err := s.reads.BeginTxx(ctx, &sql.TxOptions{Isolation: s.snapshot, ReadOnly: true})
	if err != nil {
		return n, err
	}
	defer func() { _ = tx.Rollback() }()
	if err := tx.GetContext(ctx, &n, "SELECT total_quantity AS total, issued_quantity AS counter, purged FROM coupons WHERE id = ?", couponID); err != nil {
		return n, err
	}
	after := int64(math.MinInt64)
	for {
		var chunk struct{ Counted, Highest int64 }
		err := tx.GetContext(ctx, &chunk, `SELECT COUNT(*) AS counted, COALESCE(MAX(serial), 0) AS highest FROM (SELECT serial FROM issuances
			WHERE coupon_id = ? AND serial > ? ORDER BY coupon_id, serial LIMIT ?) AS chunk`, couponID, after, countChunk)
		if err != nil {
			return n, err
		}
		n.Rows += chunk.Counted
		if chunk.Counted < countChunk {
			return n, nil
		}
		after = chunk.Highest
	}
}

// Holdings returns a page of a coupon's rows by serial.
func (s *Store) Holdings(ctx context.Context, couponID int64, cursor issuance.Cursor) (issuance.Page[issuance.Holding], error) {
	// Naming coupon_id in the order too keeps MySQL on a range of the primary key.
	holdings, err := queryHoldings(ctx, s.reads, "WHERE coupon_id = ? AND serial > ? ORDER BY coupon_id, serial LIMIT ?", couponID, cursor.After, cursor.Limit+1)
	return page(holdings, cursor, func(h issuance.Holding) int64 { return h.Serial }), err
}

// AllHoldings reads a coupon's rows by serial, in chunks, holding nothing open
// between them.
func (s *Store) AllHoldings(ctx context.Context, couponID int64) iter.Seq2[[]issuance.Holding, error] {
	return issuance.AllPages(scanChunk, func(at issuance.Cursor) (issuance.Page[issuance.Holding], error) {
		return s.Holdings(ctx, couponID, at)
	})
}
