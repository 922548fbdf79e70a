package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// ErrMoved means that a coupon is no longer at the epoch and version that a
// change was conditional on. Nothing was changed.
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
	Issued int64
	// Revision is the deployment's revision at the coupon's last change. Instances
	// follow the store by revision.
	Revision int64
}

func queryCoupons(ctx context.Context, db sqlx.QueryerContext, tail string, args ...any) ([]Coupon, error) {
	rows, err := db.QueryContext(ctx, `SELECT id, uid, coupon_key, name, total_quantity, issued_quantity, access,
		starts_at, ends_at, validity_days, valid_until, paused, metadata, archived, freed, version, epoch,
		loaded_epoch, revision FROM coupons `+tail, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var coupons []Coupon
	for rows.Next() {
		c := Coupon{Coupon: &issuance.Coupon{}}
		var key nullable[string]
		var days nullable[int64]
		if err := rows.Scan(&c.ID, &c.UID, &key, &c.Name, &c.Total, &c.Issued, &c.Access,
			(*moment)(&c.StartsAt), (*moment)(&c.EndsAt), &days, (*moment)(&c.ValidUntil), &c.Paused,
			&c.Metadata, &c.Archived, &c.Freed, &c.Version, &c.Epoch, &c.LoadedEpoch, &c.Revision); err != nil {
			return nil, err
		}
		c.Key, c.ValidityDays = issuance.Text(key.v), issuance.Number(days.v)
		coupons = append(coupons, c)
	}
	return coupons, rows.Err()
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

// termValues returns the terms in the order that the statements here list them.
func termValues(t *issuance.Terms) []any {
	return []any{
		t.Key, t.Name, t.Total, string(t.Access), moment(t.StartsAt), moment(t.EndsAt),
		t.ValidityDays, moment(t.ValidUntil), t.Paused, null(string(t.Metadata)),
	}
}

// Create adds a coupon. If its key belongs to a coupon with the same terms, it
// returns that one and false.
func (s *Store) Create(ctx context.Context, terms issuance.Terms) (c Coupon, created bool, err error) {
	err = s.transact(ctx, s.changes, func(tx *sqlx.Tx) error {
		c = Coupon{Coupon: &issuance.Coupon{UID: NewID(), Terms: terms, Version: 1}}
		result, err := tx.ExecContext(ctx, `INSERT INTO coupons (coupon_key, name, total_quantity, access, starts_at,
			ends_at, validity_days, valid_until, paused, metadata, uid) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			append(termValues(&terms), c.UID)...)
		if err != nil {
			return err
		}
		if c.ID, err = result.LastInsertId(); err != nil {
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
	if c, err = s.Find(ctx, string(terms.Key)); err == nil && !c.Same(terms) {
		err = ErrKeyTaken
	}
	return c, false, err
}

// save writes a locked coupon under a new revision. Revisions commit in order,
// because the deployment's row stays locked from here to the commit.
func save(ctx context.Context, tx *sqlx.Tx, c *Coupon) (err error) {
	if c.Revision, err = nextRevision(ctx, tx); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE coupons SET coupon_key = ?, name = ?, total_quantity = ?, access = ?,
		starts_at = ?, ends_at = ?, validity_days = ?, valid_until = ?, paused = ?, metadata = ?, archived = ?,
		freed = ?, version = ?, epoch = ?, loaded_epoch = ?, revision = ? WHERE id = ?`,
		append(termValues(&c.Terms), c.Archived, c.Freed, c.Version, c.Epoch, c.LoadedEpoch, c.Revision, c.ID)...)
	return err
}

// change locks a coupon, lets apply alter it, and saves it.
func (s *Store) change(ctx context.Context, id int64, apply func(*sqlx.Tx, Coupon) error) (c Coupon, err error) {
	err = s.transact(ctx, s.changes, func(tx *sqlx.Tx) (err error) {
		if c, err = queryCoupon(ctx, tx, "WHERE id = ?"+s.forUpdate, id); err != nil {
			return err
		}
		if err := apply(tx, c); err != nil {
			return err
		}
		return save(ctx, tx, &c)
	})
	return c, err
}

// Edit is the store's half of an edit. It gives the coupon new terms and a new
// version, provided that it is still at the epoch and version of from. With the
// same terms, it only cuts off every other edit that began at that version.
func (s *Store) Edit(ctx context.Context, from *issuance.Coupon, terms issuance.Terms, archive bool) (Coupon, error) {
	c, err := s.change(ctx, from.ID, func(tx *sqlx.Tx, c Coupon) error {
		if c.Epoch != from.Epoch || c.Version != from.Version {
			return ErrMoved
		}
		changes, err := difference(c.Terms, terms)
		if err != nil {
			return err
		}
		c.Terms, c.Archived, c.Version = terms, c.Archived || archive, c.Version+1
		switch {
		case archive:
			return record(ctx, tx, issuance.Event{CouponID: c.ID, Action: issuance.ActionArchive})
		case changes != nil:
			return record(ctx, tx, issuance.Event{CouponID: c.ID, Action: issuance.ActionEdit, Changes: issuance.Object(changes)})
		}
		return nil
	})
	if s.isDuplicate(err) {
		err = ErrKeyTaken
	}
	return c, err
}

// difference returns the fields that differ as a JSON object, or nil.
func difference(before, after issuance.Terms) (json.RawMessage, error) {
	var sides [2]map[string]json.RawMessage
	for i, terms := range []issuance.Terms{before, after} {
		data, err := json.Marshal(terms)
		if err == nil {
			err = json.Unmarshal(data, &sides[i])
		}
		if err != nil {
			return nil, err
		}
		// "None" reads as it does in the API.
		if terms.Key == "" {
			sides[i]["key"] = json.RawMessage("null")
		}
		if len(terms.Metadata) == 0 {
			sides[i]["metadata"] = json.RawMessage("{}")
		}
		if terms.ValidityDays == 0 {
			sides[i]["validity_days"] = json.RawMessage("null")
		}
	}
	changes := map[string]map[string]json.RawMessage{}
	for field, from := range sides[0] {
		if to := sides[1][field]; string(to) != string(from) {
			changes[field] = map[string]json.RawMessage{"from": from, "to": to}
		}
	}
	if len(changes) == 0 {
		return nil, nil
	}
	return json.Marshal(changes)
}
