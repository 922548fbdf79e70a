package store

import (
	"context"
	"errors"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// A transition is a redeem, a release or a revoke. It is asked for by the event that
// history gets if it changes anything.

// sharedTries is how often a transition joins a shared transaction before it goes alone.
// Most locks are gone by the second.
const sharedTries = 2

// errRowLocked is the result of a transition whose row another transaction has locked.
var errRowLocked = errors.New("the row is locked")

// transitioned is the result of one transition.
type transitioned struct {
	issuance.Holding
	// refusal says why it changed nothing, or is nil.
	refusal error
	changed bool
}

// Redeem spends a user's issuance on an order.
func (s *Store) Redeem(ctx context.Context, couponID int64, user, order string) (issuance.Holding, error) {
	return s.transition(ctx, issuance.Event{CouponID: couponID, Action: issuance.ActionRedeem, UserID: issuance.Text(user), OrderID: issuance.Text(order)})
}

// Release undoes an order's redeem, and bars the order from redeeming later.
func (s *Store) Release(ctx context.Context, couponID int64, user, order string) (issuance.Holding, error) {
	return s.transition(ctx, issuance.Event{CouponID: couponID, Action: issuance.ActionRelease, UserID: issuance.Text(user), OrderID: issuance.Text(order)})
}

// transition shares a transaction with those that arrive together, of whichever coupons.
// One whose row is locked is skipped there, and waits alone. A lock on a coupon's history
// cannot be skipped, so it holds up one shared transaction, and is then remembered.
func (s *Store) transition(ctx context.Context, asked issuance.Event) (issuance.Holding, error) {
	for try := 0; try < sharedTries && !s.isLocked(s.changes, asked.CouponID); try++ {
		result, err := s.shared.transitions.Change(ctx, struct{}{}, asked)
		if errors.Is(err, issuance.ErrLocked) {
			break
		}
		if err != nil {
			return issuance.Holding{}, err
		}
		if !errors.Is(result.refusal, errRowLocked) {
			return result.Holding, result.refusal
		}
	}
	var result transitioned
	err := s.transactOn(ctx, s.changes, asked.CouponID, func(tx *sqlx.Tx) (err error) {
		result, err = s.transitionAlone(ctx, tx, asked)
		return err
	})
	return result.Holding, err
}

func (s *Store) transitionTogether(ctx context.Context, _ struct{}, asked []issuance.Event) (results []transitioned, _ error) {
	err := s.tryTransaction(ctx, s.changes, func(tx *sqlx.Tx) (err error) {
		results, err = s.applyTransitions(ctx, tx, asked, s.forUpdate+s.skipLocked)
		if err != nil {
			return err
		}
		return s.markLocked(ctx, tx, asked, results)
	})
	return results, err
}

// markLocked tells the rows that were skipped for a lock from those that do not exist.
func (s *Store) markLocked(ctx context.Context, tx *sqlx.Tx, asked []issuance.Event, results []transitioned) error {
	var missing []userKey
	for i, result := range results {
		if errors.Is(result.refusal, ErrNotIssued) {
			missing = append(missing, keyOf(asked[i]))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	exists := holdingsByKey{}
	err := s.execAll(ctx, tx, s.selectByKeys(missing, "", exists.add))
	for i := range results {
		if _, ok := exists[keyOf(asked[i])]; ok {
			results[i].refusal = errRowLocked
		}
	}
	return err
}

// transitionAlone waits for the row's lock, and returns a refusal as its error.
func (s *Store) transitionAlone(ctx context.Context, tx *sqlx.Tx, asked issuance.Event) (transitioned, error) {
	results, err := s.applyTransitions(ctx, tx, []issuance.Event{asked}, s.forUpdate)
	if err != nil {
		return transitioned{}, err
	}
	return results[0], results[0].refusal
}

// Revoke takes an issuance from its user, provided that the coupon is still in the epoch of from.
func (s *Store) Revoke(ctx context.Context, from Coupon, user, reason string) (change Change, _ error) {
	asked := issuance.Event{CouponID: from.ID, Action: issuance.ActionRevoke, UserID: issuance.Text(user), Reason: issuance.Text(reason)}
	err := s.transactOn(ctx, s.changes, from.ID, func(tx *sqlx.Tx) error {
		result, err := s.transitionAlone(ctx, tx, asked)
		change = Change{Coupon: from, Holders: []issuance.Holding{result.Holding}}
		if err != nil || !result.changed {
			return err
		}
		change.HoldersVersion++
		rows, err := execCount(ctx, tx, "UPDATE coupons SET holders_version = holders_version + 1 WHERE id = ? AND epoch = ?", from.ID, from.Epoch)
		if err == nil && rows == 0 {
			return ErrMoved
		}
		return err
	})
	return change, err
}
