package store

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// couponChunk is how many coupons [Store.AllCoupons] reads at a time.
const couponChunk = 500

// ErrMoved means that a coupon is no longer as the caller read it. Nothing was
// changed; read it again.
var ErrMoved = errors.New("the coupon has changed meanwhile")

// The store's refusals.
var (
	ErrNoCoupon = issuance.Refuse(issuance.CouponNotFound, "there is no such coupon")
	ErrKeyTaken = issuance.Refuse(issuance.KeyTaken, "a different coupon has this key")
)

// Coupon is a row of the coupons table.
type Coupon struct {
	*issuance.Coupon
	// Issued counts the coupon's rows.
	Issued int64 `db:"issued_quantity"`
	// Revision is the deployment's revision at the coupon's last change. Instances
	// follow the store by revision.
	Revision int64 `db:"revision"`
	// Purged says that the coupon's rows are deleted, or being deleted. Issued still counts them.
	Purged bool `db:"purged"`
	// HoldersVersion rises when a change alters the holders. A gate that has another
	// must be loaded again, even if it has the right number of them.
	HoldersVersion int64 `db:"holders_version"`
	// SerialFloor is a serial that new ones must be above, although no row may have it.
	SerialFloor int64 `db:"serial_floor"`
}

// Change is what a locked change has committed.
type Change struct {
	Coupon
	// Holders are the rows that it added or altered.
	Holders []issuance.Holding
}

var (
	couponColumns = columnsOf[Coupon]()
	selectCoupons = couponColumns.selectFrom("coupons")
	insertCoupon  = couponColumns.without("id").insertInto("coupons")
	// The counter, the mark of a purge and the revision have statements of their own.
	updateCoupon = couponColumns.without("id", "uid", "issued_quantity", "purged", "revision").update("coupons", "id = :id")
)

func queryCoupons(ctx context.Context, db sqlx.QueryerContext, tail string, args ...any) ([]Coupon, error) {
	var coupons []Coupon
	err := sqlx.SelectContext(ctx, db, &coupons, selectCoupons+tail, args...)
	return coupons, err
}

func queryCoupon(ctx context.Context, db sqlx.QueryerContext, tail string, args ...any) (Coupon, error) {
	coupons, err := queryCoupons(ctx, db, tail, args...)
	if err != nil {
		return Coupon{}, err
	}
	if len(coupons) == 0 {
		return Coupon{}, ErrNoCoupon
	}
	return coupons[0], nil
}

// Coupon returns one coupon.
func (s *Store) Coupon(ctx context.Context, id int64) (Coupon, error) {
	return queryCoupon(ctx, s.reads, "WHERE id = ?", id)
}

// CountIssued returns a coupon's counter. It rises with every new row, and a purge leaves it.
func (s *Store) CountIssued(ctx context.Context, id int64) (issued int64, err error) {
	err = s.wallets.GetContext(ctx, &issued, "SELECT issued_quantity FROM coupons WHERE id = ?", id)
	return issued, err
}

// Find returns the coupon with an ID or key.
func (s *Store) Find(ctx context.Context, ref string) (Coupon, error) {
	if issuance.IsNumber(ref) {
		return queryCoupon(ctx, s.reads, "WHERE id = ?", ref)
	}
	return queryCoupon(ctx, s.reads, "WHERE coupon_key = ?", ref)
}

// Coupons returns a page of coupons, newest first.
func (s *Store) Coupons(ctx context.Context, cursor issuance.Cursor) (issuance.Page[Coupon], error) {
	coupons, err := queryCoupons(ctx, s.reads, "WHERE id < ? ORDER BY id DESC LIMIT ?", cmp.Or(cursor.After, math.MaxInt64), cursor.Limit+1)
	return page(coupons, cursor, func(c Coupon) int64 { return c.ID }), err
}

// AllCoupons reads every coupon, newest first, in chunks, holding nothing open between them.
func (s *Store) AllCoupons(ctx context.Context) iter.Seq2[[]Coupon, error] {
	return issuance.AllPages(couponChunk, func(at issuance.Cursor) (issuance.Page[Coupon], error) { return s.Coupons(ctx, at) })
}

// Edit gives a coupon new terms and a new version, provided that it is still at the
// epoch and version of from.
func (s *Store) Edit(ctx context.Context, from *issuance.Coupon, terms issuance.Terms, archive bool) (Coupon, error) {
	c, err := s.change(ctx, from.ID, func(_ *sqlx.Tx, c *Coupon) ([]statement, error) {
		if c.MovedSince(from) {
			return nil, ErrMoved
		}
		history, err := c.setTerms(terms)
		if err != nil || !archive {
			return history, err
		}
		c.Archived = true
		return recording(issuance.Event{CouponID: c.ID, Action: issuance.ActionArchive})
	})
	if !s.isDuplicate(err) {
		return c, err
	}
	owner, err := s.Find(ctx, string(terms.Key))
	switch {
	case errors.Is(err, ErrNoCoupon):
		return c, ErrMoved // the key has just been freed
	case err != nil:
		return c, err
	}
	return c, keyTakenBy(owner)
}

// setTerms gives a coupon terms and a new version. It returns the statement that records
// what has changed, if anything has.
func (c *Coupon) setTerms(terms issuance.Terms) ([]statement, error) {
	changes, err := changedTerms(c.Terms, terms)
	c.Terms = terms
	c.Version++
	if err != nil || changes == "" {
		return nil, err
	}
	return recording(issuance.Event{CouponID: c.ID, Action: issuance.ActionEdit, Changes: changes})
}
