package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// FewHoldings is the highest serial of a coupon whose rows may be read by [Store.FewHoldingsOf].
const FewHoldings = 64

// couponResult is one caller's part of a shared call.
type couponResult struct {
	Coupon
	err error
}

// SharedCoupon is [Store.Coupon] by a query that is shared with other callers.
func (s *Store) SharedCoupon(ctx context.Context, id int64) (Coupon, error) {
	result, err := s.shared.coupons.Read(ctx, struct{}{}, id)
	if err != nil {
		return Coupon{}, err
	}
	return result.Coupon, result.err
}

func (s *Store) readCoupons(ctx context.Context, _ struct{}, ids []int64) ([]couponResult, error) {
	byID, err := s.couponsByID(ctx, s.reads, ids, "")
	results := make([]couponResult, len(ids))
	for i, id := range ids {
		results[i].Coupon = byID[id]
		if byID[id].Coupon == nil {
			results[i].err = ErrNoCoupon
		}
	}
	return results, err
}

func (s *Store) couponsByID(ctx context.Context, db sqlx.QueryerContext, ids []int64, lock string) (map[int64]Coupon, error) {
	coupons, err := queryCoupons(ctx, db, s.byPrimaryKey+" WHERE id IN "+idList(ids)+lock)
	byID := make(map[int64]Coupon, len(coupons))
	for _, c := range coupons {
		byID[c.ID] = c
	}
	return byID, err
}

// RowCount is how far a coupon's rows had got at one moment.
type RowCount struct {
	CouponID int64 `db:"id"`
	Issued   int64 `db:"issued_quantity"`
	// HighestSerial is 0 if there are no rows.
	HighestSerial int64 `db:"highest_serial"`
}

// selectRowCounts reads one row of each coupon, however many it has.
const selectRowCounts = `SELECT id, issued_quantity,
	COALESCE((SELECT serial FROM issuances WHERE coupon_id = coupons.id ORDER BY coupon_id DESC, serial DESC LIMIT 1), 0) AS highest_serial
	FROM coupons WHERE id IN `

// RowCount reads a coupon's, by a query that is shared with other callers.
func (s *Store) RowCount(ctx context.Context, id int64) (RowCount, error) {
	return s.shared.rowCounts.Read(ctx, struct{}{}, id)
}

func (s *Store) readRowCounts(ctx context.Context, _ struct{}, ids []int64) ([]RowCount, error) {
	return rowCounts(ctx, s.reads, ids...)
}

func rowCounts(ctx context.Context, db sqlx.QueryerContext, ids ...int64) ([]RowCount, error) {
	var rows []RowCount
	err := sqlx.SelectContext(ctx, db, &rows, selectRowCounts+idList(ids))
	byID := make(map[int64]RowCount, len(rows))
	for _, row := range rows {
		byID[row.CouponID] = row
	}
	return inOrder(ids, byID), err
}

// FewHoldingsOf returns the rows of a coupon up to the serial [FewHoldings], by a query that
// is shared with other callers.
func (s *Store) FewHoldingsOf(ctx context.Context, couponID int64) ([]issuance.Holding, error) {
	return s.shared.fewHoldings.Read(ctx, struct{}{}, couponID)
}

func (s *Store) readFewHoldings(ctx context.Context, _ struct{}, ids []int64) ([][]issuance.Holding, error) {
	byCoupon := make(map[int64][]issuance.Holding, len(ids))
	add := func(h issuance.Holding) { byCoupon[h.CouponID] = append(byCoupon[h.CouponID], h) }
	err := scanHoldings(ctx, s.reads, add, "WHERE coupon_id IN "+idList(ids)+" AND serial BETWEEN 1 AND "+digits(FewHoldings))
	return inOrder(ids, byCoupon), err
}

// inOrder returns the value of each key, which is zero if there is none.
func inOrder[Key comparable, Value any](keys []Key, byKey map[Key]Value) []Value {
	values := make([]Value, len(keys))
	for i, key := range keys {
		values[i] = byKey[key]
	}
	return values
}
