package store

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// Honoured is what became of a parked issuance.
type Honoured struct {
	// Serial is that of its row. It is a new one if another user had the parked one.
	Serial int64
	// Obstacle says why it has no row, or is "".
	Obstacle string
}

// Honour gives parked issuances their rows, in a locked change that started at from. They
// take the stock that is left, and with raiseTotal the total rises by what is missing.
func (s *Store) Honour(ctx context.Context, from *issuance.Coupon, parked []issuance.Issuance, raiseTotal bool) (Change, []Honoured, error) {
	var change Change
	var results []Honoured
	err := s.transactOn(ctx, s.changes, from.ID, func(tx *sqlx.Tx) error {
		c, err := queryCoupon(ctx, tx, "WHERE id = ?"+s.forUpdate, from.ID)
		if err != nil {
			return err
		}
		if c.MovedSince(from) {
			return ErrMoved
		}
		change, results = Change{Coupon: c}, make([]Honoured, len(parked))
		for i, one := range parked {
			results[i], err = s.honourOne(ctx, tx, &change, one, raiseTotal)
			if err != nil {
				return err
			}
		}
		if len(change.Holders) == 0 {
			return nil
		}
		return saveHonoured(ctx, tx, &change)
	})
	return change, results, err
}

func (s *Store) honourOne(ctx context.Context, tx *sqlx.Tx, change *Change, one issuance.Issuance, raiseTotal bool) (Honoured, error) {
	rows, err := queryHoldings(ctx, tx, "WHERE (user_id = ? AND coupon_id = ?) OR (coupon_id = ? AND serial = ?)",
		one.UserID, one.CouponID, one.CouponID, one.Serial)
	if err != nil {
		return Honoured{}, err
	}
	for _, row := range rows {
		switch {
		case row.UserID == one.UserID && (row.Serial == one.Serial || row.IssuedAt == one.IssuedAt):
			return Honoured{Serial: row.Serial}, nil // an earlier try has stored it
		case row.UserID == one.UserID:
			return Honoured{Obstacle: fmt.Sprintf("the user already holds serial %d, so it can be discarded", row.Serial)}, nil
		}
	}
	if change.Issued >= change.Total && !raiseTotal {
		return Honoured{Obstacle: "the coupon's total is used up; --raise-total makes room"}, nil
	}
	if serialIsTaken := len(rows) > 0; serialIsTaken {
		highest, err := highestSerial(ctx, tx, one.CouponID)
		if err != nil {
			return Honoured{}, err
		}
		one.Serial = max(highest, change.SerialFloor) + 1
	}
	change.Issued++
	change.Holders = append(change.Holders, issuance.Holding{Issuance: one, Status: issuance.StatusIssued})
	return Honoured{Serial: one.Serial}, s.insert(ctx, tx, []insertRun{{issuance.EntryOf(one, change.UID, change.Epoch), 0, 1}})
}

// saveHonoured saves the coupon with its new rows counted, and its total raised to fit them.
func saveHonoured(ctx context.Context, tx *sqlx.Tx, change *Change) error {
	if change.Issued > change.Total {
		before := change.Terms
		change.Total = change.Issued
		change.Version++
		changes, err := changedTerms(before, change.Terms)
		if err != nil {
			return err
		}
		if err := record(ctx, tx, issuance.Event{CouponID: change.ID, Action: issuance.ActionEdit, Changes: changes}); err != nil {
			return err
		}
	}
	change.HoldersVersion++
	if err := save(ctx, tx, &change.Coupon); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "UPDATE coupons SET issued_quantity = ? WHERE id = ?", change.Issued, change.ID)
	return err
}

// ParkUnstored parks those of an entry's issuances that have no row, and returns how
// many of them were not parked already.
func (s *Store) ParkUnstored(ctx context.Context, e *issuance.Entry, reason string) (int, error) {
	rows, err := s.HoldingsOf(ctx, e.CouponID, e.Users)
	if err != nil {
		return 0, err
	}
	var letters []DeadLetter
	for i, user := range e.Users {
		if one := e.Issuance(i); rows[user].Serial != one.Serial {
			letters = append(letters, DeadLetter{Reason: reason, CouponUID: e.CouponUID, Epoch: e.Epoch, Issuance: one})
		}
	}
	return s.park(ctx, s.batches, letters)
}
