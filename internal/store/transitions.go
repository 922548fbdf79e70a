package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// transition returns what becomes of a holding, whose row is locked.
type transition func(tx *sqlx.Tx, h issuance.Holding) (next issuance.Holding, changed bool, err error)

// applyTransition saves a transition together with its event, unless it changed nothing.
func (s *Store) applyTransition(ctx context.Context, event issuance.Event, apply transition) (issuance.Holding, error) {
	var result issuance.Holding
	err := s.transactOn(ctx, s.changes, event.CouponID, func(tx *sqlx.Tx) error {
		h, err := holdingOf(ctx, tx, event.CouponID, string(event.UserID), s.forUpdate)
		if err != nil {
			return err
		}
		next, changed, err := apply(tx, h)
		result = next
		if err != nil || !changed {
			return err
		}
		if _, err := tx.NamedExecContext(ctx, updateHolding, next); err != nil {
			return err
		}
		if event.Action == issuance.ActionRelease && next == h {
			return record(ctx, tx, issuance.Event{CouponID: h.CouponID, Action: issuance.ActionBar, UserID: event.UserID, OrderID: event.OrderID})
		}
		return record(ctx, tx, event)
	})
	return result, err
}

func wasReleased(ctx context.Context, tx *sqlx.Tx, h issuance.Holding, order string) (released bool, err error) {
	err = tx.GetContext(ctx, &released, "SELECT COUNT(*) FROM releases WHERE coupon_id = ? AND user_id = ? AND order_id = ?", h.CouponID, h.UserID, order)
	return released, err
}

// Redeem spends a user's issuance on an order.
func (s *Store) Redeem(ctx context.Context, couponID int64, user, order string) (issuance.Holding, error) {
	event := issuance.Event{CouponID: couponID, Action: issuance.ActionRedeem, UserID: issuance.Text(user), OrderID: issuance.Text(order)}
	return s.applyTransition(ctx, event, func(tx *sqlx.Tx, h issuance.Holding) (issuance.Holding, bool, error) {
		released, err := wasReleased(ctx, tx, h, order)
		if err != nil {
			return h, false, err
		}
		next, err := h.Redeem(order, released, now())
		return next, next != h, err
	})
}

// Release undoes an order's redeem, and bars the order from redeeming later.
func (s *Store) Release(ctx context.Context, couponID int64, user, order string) (issuance.Holding, error) {
	event := issuance.Event{CouponID: couponID, Action: issuance.ActionRelease, UserID: issuance.Text(user), OrderID: issuance.Text(order)}
	return s.applyTransition(ctx, event, func(tx *sqlx.Tx, h issuance.Holding) (issuance.Holding, bool, error) {
		released, err := wasReleased(ctx, tx, h, order)
		if err != nil {
			return h, false, err
		}
		next := h.Release(order)
		if released {
			return next, next != h, nil
		}
		// Barring the order is a change, even if the order never redeemed the issuance.
		_, err = tx.ExecContext(ctx, "INSERT INTO releases (coupon_id, user_id, order_id) VALUES (?, ?, ?)", couponID, user, order)
		return next, true, err
	})
}

// Revoke takes an issuance from its user, provided that the coupon is still in the epoch of from.
func (s *Store) Revoke(ctx context.Context, from Coupon, user, reason string) (Change, error) {
	event := issuance.Event{CouponID: from.ID, Action: issuance.ActionRevoke, UserID: issuance.Text(user), Reason: issuance.Text(reason)}
	change := Change{Coupon: from}
	revoked, err := s.applyTransition(ctx, event, func(tx *sqlx.Tx, h issuance.Holding) (issuance.Holding, bool, error) {
		next, err := h.Revoke()
		if err != nil || next == h {
			return next, false, err
		}
		rows, err := execCount(ctx, tx, "UPDATE coupons SET holders_version = holders_version + 1 WHERE id = ? AND epoch = ?", from.ID, from.Epoch)
		if err == nil && rows == 0 {
			err = ErrMoved
		}
		change.HoldersVersion = from.HoldersVersion + 1
		return next, true, err
	})
	change.Holders = []issuance.Holding{revoked}
	return change, err
}
