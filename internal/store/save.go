package store

import (
	"context"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// alteration changes a coupon whose row is locked. It returns any statements that are to
// run once the coupon is saved.
type alteration func(*sqlx.Tx, *Coupon) ([]statement, error)

// change locks a coupon, alters it, and saves it under a new revision.
func (s *Store) change(ctx context.Context, id int64, alter alteration) (c Coupon, err error) {
	err = s.transactOn(ctx, s.changes, id, func(tx *sqlx.Tx) (err error) {
		c, err = queryCoupon(ctx, tx, "WHERE id = ?"+s.forUpdate, id)
		if err != nil {
			return err
		}
		also, err := alter(tx, &c)
		if err != nil {
			return err
		}
		update, err := named(updateCoupon, c)
		if err != nil {
			return err
		}
		return s.saveColumns(ctx, tx, []*Coupon{&c}, nil, append([]statement{update}, also...)...)
	})
	return c, err
}

// saveColumns runs some statements, and then makes assignments to locked coupons, all in
// one round trip. Each coupon gets a revision of its own, since instances page by revision.
func (s *Store) saveColumns(ctx context.Context, tx *sqlx.Tx, coupons []*Coupon, assignments []statement, also ...statement) error {
	ids, belowLast := make([]int64, len(coupons)), make(map[*Coupon]int64, len(coupons))
	for i, c := range coupons {
		ids[i], belowLast[c] = c.ID, int64(len(coupons)-1-i)
	}
	revision := assign("revision = "+lastRevision+" - ", coupons, func(c *Coupon) int64 { return belowLast[c] })

	var texts []string
	var update statement
	for _, one := range append(assignments, revision) {
		texts, update.args = append(texts, one.text), append(update.args, one.args...)
	}
	update.text = "UPDATE coupons" + s.byPrimaryKey + " SET " + strings.Join(texts, ", ") + " WHERE id IN " + idList(ids)
	var last int64
	if err := s.execAll(ctx, tx, slices.Concat(also, takeRevisions(len(coupons), &last), []statement{update})...); err != nil {
		return err
	}
	for _, c := range coupons {
		c.Revision = last - belowLast[c]
	}
	return nil
}

// assign returns a part of an UPDATE: its start, and then an expression that has each coupon's value.
func assign[Value int64 | issuance.Text](start string, coupons []*Coupon, valueOf func(*Coupon) Value) statement {
	first := valueOf(coupons[0])
	if !slices.ContainsFunc(coupons, func(c *Coupon) bool { return valueOf(c) != first }) {
		return statement{text: start + "?", args: []any{first}}
	}
	var cases strings.Builder
	args := make([]any, len(coupons))
	for i, c := range coupons {
		cases.WriteString(" WHEN " + digits(c.ID) + " THEN ?")
		args[i] = valueOf(c)
	}
	return statement{text: start + "CASE id" + cases.String() + " END", args: args}
}
