package store

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// creation is what a request to create a coupon came to: a new coupon, or the one that has its key.
type creation struct {
	coupon *Coupon
	isNew  bool
}

// Create adds a coupon. If its key belongs to a coupon with the same terms that is
// not archived, it returns that one and false. Callers who arrive together share a transaction.
func (s *Store) Create(ctx context.Context, terms issuance.Terms) (_ Coupon, created bool, _ error) {
	result, err := s.shared.creations.Change(ctx, struct{}{}, terms)
	if err != nil {
		return Coupon{}, false, err
	}
	c := *result.coupon
	if !result.isNew && (c.Archived || !c.Same(terms)) {
		err = keyTakenBy(c)
	}
	return c, result.isNew, err
}

func keyTakenBy(c Coupon) error {
	if !c.Archived {
		return ErrKeyTaken
	}
	return issuance.Refuse(issuance.KeyTaken,
		fmt.Sprintf(`archived coupon %[1]d has this key; to free it, PATCH /coupons/%[1]d with {"key": null}`, c.ID))
}

// createTogether looks the keys up first, which takes no lock. A repeated request then
// neither waits for its coupon's row nor undoes the others' inserts.
func (s *Store) createTogether(ctx context.Context, _ struct{}, wanted []issuance.Terms) ([]creation, error) {
	for {
		owners, err := s.keyOwners(ctx, wanted)
		if err != nil {
			return nil, err
		}
		creations, added := planCreations(wanted, owners)
		if len(added) == 0 {
			return creations, nil
		}
		err = s.transact(ctx, s.changes, func(tx *sqlx.Tx) error { return s.insertCoupons(ctx, tx, added) })
		if !s.isDuplicate(err) { // or another instance has just taken a key
			return creations, err
		}
	}
}

// planCreations makes a coupon for each request whose key has no owner, and adds it to the owners.
func planCreations(wanted []issuance.Terms, owners map[issuance.Text]*Coupon) (creations []creation, added []*Coupon) {
	for _, terms := range wanted {
		if owner := owners[terms.Key]; owner != nil {
			creations = append(creations, creation{coupon: owner})
			continue
		}
		c := &Coupon{Coupon: &issuance.Coupon{UID: NewID(), Terms: terms, Version: 1}, HoldersVersion: 1}
		creations, added = append(creations, creation{coupon: c, isNew: true}), append(added, c)
		if terms.Key != "" {
			owners[terms.Key] = c
		}
	}
	return creations, added
}

func (s *Store) keyOwners(ctx context.Context, wanted []issuance.Terms) (map[issuance.Text]*Coupon, error) {
	owners := map[issuance.Text]*Coupon{}
	var keys []issuance.Text
	for _, terms := range wanted {
		if terms.Key != "" {
			keys = append(keys, terms.Key)
		}
	}
	if len(keys) == 0 {
		return owners, nil
	}
	tail, args, err := sqlx.In("WHERE coupon_key IN (?)", keys)
	if err != nil {
		return nil, err
	}
	found, err := queryCoupons(ctx, s.reads, tail, args...)
	for _, c := range found {
		owners[c.Key] = &c
	}
	return owners, err
}

// insertCoupons gives new coupons their rows, IDs, revisions and first events.
func (s *Store) insertCoupons(ctx context.Context, tx *sqlx.Tx, coupons []*Coupon) error {
	insert, err := named(insertCoupon, coupons)
	if err != nil {
		return err
	}
	// The IDs of one INSERT need not be consecutive, so they are read back. Only rows that
	// are being inserted lack a revision.
	idByUID := make(map[string]int64, len(coupons))
	readIDs := statement{
		text: "SELECT id, uid FROM coupons WHERE revision = 0",
		scan: intoStruct(func(row issuance.Coupon) { idByUID[row.UID] = row.ID }),
	}
	if err := s.execAll(ctx, tx, insert, readIDs); err != nil {
		return err
	}

	events := make([]issuance.Event, len(coupons))
	for i, c := range coupons {
		c.ID = idByUID[c.UID]
		events[i] = issuance.Event{CouponID: c.ID, Action: issuance.ActionCreate}
	}
	history, err := recording(events...)
	if err != nil {
		return err
	}
	return s.saveColumns(ctx, tx, coupons, nil, history...)
}
