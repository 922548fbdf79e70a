package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// Only [Store.Write] moves the counter, and only [Store.Purge] sets its mark.
	updateCoupon = couponColumns.without("id", "uid", "issued_quantity", "purged").update("coupons", "id = :id")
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
	err = s.reads.GetContext(ctx, &issued, "SELECT issued_quantity FROM coupons WHERE id = ?", id)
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

// Create adds a coupon. If its key belongs to a coupon with the same terms that is
// not archived, it returns that one and false.
func (s *Store) Create(ctx context.Context, terms issuance.Terms) (c Coupon, created bool, err error) {
	err = s.transact(ctx, s.changes, func(tx *sqlx.Tx) error {
		c = Coupon{Coupon: &issuance.Coupon{UID: NewID(), Terms: terms, Version: 1}, HoldersVersion: 1}
		result, err := tx.NamedExecContext(ctx, insertCoupon, c)
		if err != nil {
			return err
		}
		c.ID, err = result.LastInsertId()
		if err != nil {
			return err
		}
		if err := record(ctx, tx, issuance.Event{CouponID: c.ID, Action: issuance.ActionCreate}); err != nil {
			return err
		}
		return save(ctx, tx, &c)
	})
	if !s.isDuplicate(err) {
		return c, true, err
	}
	c, err = s.Find(ctx, string(terms.Key))
	if errors.Is(err, ErrNoCoupon) {
		return s.Create(ctx, terms) // the key has just been freed
	}
	if err == nil && (c.Archived || !c.Same(terms)) {
		err = keyTakenBy(c)
	}
	return c, false, err
}

func keyTakenBy(c Coupon) error {
	if !c.Archived {
		return ErrKeyTaken
	}
	return issuance.Refuse(issuance.KeyTaken,
		fmt.Sprintf(`archived coupon %[1]d has this key; to free it, PATCH /coupons/%[1]d with {"key": null}`, c.ID))
}

// save writes a locked coupon under a new revision.
func save(ctx context.Context, tx *sqlx.Tx, c *Coupon) (err error) {
	c.Revision, err = nextRevision(ctx, tx)
	if err != nil {
		return err
	}
	_, err = tx.NamedExecContext(ctx, updateCoupon, c)
	return err
}

// change locks a coupon, lets apply alter it, and saves it.
func (s *Store) change(ctx context.Context, id int64, apply func(*sqlx.Tx, Coupon) error) (c Coupon, err error) {
	err = s.transactOn(ctx, s.changes, id, func(tx *sqlx.Tx) (err error) {
		c, err = queryCoupon(ctx, tx, "WHERE id = ?"+s.forUpdate, id)
		if err != nil {
			return err
		}
		if err := apply(tx, c); err != nil {
			return err
		}
		return save(ctx, tx, &c)
	})
	return c, err
}

// Edit gives a coupon new terms and a new version, provided that it is still at the
// epoch and version of from.
func (s *Store) Edit(ctx context.Context, from *issuance.Coupon, terms issuance.Terms, archive bool) (Coupon, error) {
	c, err := s.change(ctx, from.ID, func(tx *sqlx.Tx, c Coupon) error {
		if c.MovedSince(from) {
			return ErrMoved
		}
		changes, err := changedTerms(c.Terms, terms)
		if err != nil {
			return err
		}
		c.Terms = terms
		c.Archived = c.Archived || archive
		c.Version++
		switch {
		case archive:
			return record(ctx, tx, issuance.Event{CouponID: c.ID, Action: issuance.ActionArchive})
		case changes != "":
			return record(ctx, tx, issuance.Event{CouponID: c.ID, Action: issuance.ActionEdit, Changes: changes})
		}
		return nil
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
