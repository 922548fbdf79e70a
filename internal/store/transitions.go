package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// step works out what a transition makes of a locked holding, and whether history
// should have it although the holding stays the same.
type step func(tx *sqlx.Tx, h issuance.Holding) (next issuance.Holding, noteworthy bool, err error)

// transition applies a step, and writes its event in the same transaction.
func (s *Store) transition(ctx context.Context, event issuance.Event, apply step) (next issuance.Holding, err error) {
	err = s.transact(ctx, s.changes, func(tx *sqlx.Tx) error {
		h, err := holdingOf(ctx, tx, event.CouponID, string(event.UserID), s.forUpdate)
		if err != nil {
			return err
		}
		var noteworthy bool
		if next, noteworthy, err = apply(tx, h); err != nil || next == h && !noteworthy {
			return err
		}
		if _, err := tx.NamedExecContext(ctx, updateHolding, next); err != nil {
			return err
		}
		return record(ctx, tx, event)
	})
	return next, err
}

func wasReleased(ctx context.Context, tx *sqlx.Tx, h issuance.Holding, order string) (released bool, err error) {
	err = tx.GetContext(ctx, &released, "SELECT COUNT(*) FROM releases WHERE coupon_id = ? AND user_id = ? AND order_id = ?", h.CouponID, h.UserID, order)
	return released, err
}

// Redeem spends a user's issuance on an order.
func (s *Store) Redeem(ctx context.Context, couponID int64, user, order string) (issuance.Holding, error) {
	event := issuance.Event{CouponID: couponID, Action: issuance.ActionRedeem, UserID: issuance.Text(user), OrderID: issuance.Text(order)}
	return s.transition(ctx, event, func(tx *sqlx.Tx, h issuance.Holding) (issuance.Holding, bool, error) {
		released, err := wasReleased(ctx, tx, h, order)
		if err == nil {
			h, err = h.Redeem(order, released, now())
		}
		return h, false, err
	})
}

// Release undoes an order's redeem, and bars the order from redeeming later.
func (s *Store) Release(ctx context.Context, couponID int64, user, order string) (issuance.Holding, error) {
	event := issuance.Event{CouponID: couponID, Action: issuance.ActionRelease, UserID: issuance.Text(user), OrderID: issuance.Text(order)}
	return s.transition(ctx, event, func(tx *sqlx.Tx, h issuance.Holding) (issuance.Holding, bool, error) {
		released, err := wasReleased(ctx, tx, h, order)
		if err == nil && !released {
			_, err = tx.ExecContext(ctx, "INSERT INTO releases (coupon_id, user_id, order_id) VALUES (?, ?, ?)", couponID, user, order)
		}
		return h.Release(order), !released, err
	})
}

// Revoke takes an issuance from its user.
func (s *Store) Revoke(ctx context.Context, couponID int64, user, reason string) (issuance.Holding, error) {
	event := issuance.Event{CouponID: couponID, Action: issuance.ActionRevoke, UserID: issuance.Text(user), Reason: issuance.Text(reason)}
	return s.transition(ctx, event, func(_ *sqlx.Tx, h issuance.Holding) (issuance.Holding, bool, error) {
		h, err := h.Revoke()
		return h, false, err
	})
}
