package store

import (
	"context"
	"fmt"
	"slices"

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
	c, err := s.change(ctx, from.ID, func(tx *sqlx.Tx, c *Coupon) (_ []statement, err error) {
		if c.MovedSince(from) {
			return nil, ErrMoved
		}
		change = Change{Coupon: *c}
		results, err = s.planHonoured(ctx, tx, &change, parked, raiseTotal)
		if err != nil || len(change.Holders) == 0 {
			return nil, err
		}
		runs := make([]insertRun, len(change.Holders))
		for i, row := range change.Holders {
			runs[i] = insertRun{issuance.EntryOf(row.Issuance, c.UID, c.Epoch), 0, 1}
		}
		if err := s.insert(ctx, tx, runs); err != nil {
			return nil, err
		}
		return c.countHonoured(change.Issued)
	})
	change.Coupon = c
	return change, results, err
}

// planHonoured decides what becomes of each issuance, and adds the new rows to the change.
func (s *Store) planHonoured(ctx context.Context, tx *sqlx.Tx, change *Change, parked []issuance.Issuance, raiseTotal bool) ([]Honoured, error) {
	users, serials := make([]string, len(parked)), make([]int64, len(parked))
	for i, one := range parked {
		users[i], serials[i] = one.UserID, one.Serial
	}
	byUser, err := s.holdingsOf(ctx, tx, change.ID, users)
	if err != nil {
		return nil, err
	}
	taken := map[int64]bool{}
	err = scanHoldings(ctx, tx, func(h issuance.Holding) { taken[h.Serial] = true }, "WHERE coupon_id = ? AND serial IN "+idList(serials), change.ID)
	if err != nil {
		return nil, err
	}
	stored, err := rowCounts(ctx, tx, change.ID)
	if err != nil {
		return nil, err
	}
	// New serials follow the parked ones too, so that those which are free stay so.
	highest := max(stored[0].HighestSerial, change.SerialFloor, slices.Max(serials))

	results := make([]Honoured, len(parked))
	for i, one := range parked {
		switch row, holds := byUser[one.UserID]; {
		case holds && (row.Serial == one.Serial || row.IssuedAt == one.IssuedAt):
			results[i].Serial = row.Serial // an earlier try has stored it
		case holds:
			results[i].Obstacle = fmt.Sprintf("the user already holds serial %d, so it can be discarded", row.Serial)
		case change.Issued >= change.Total && !raiseTotal:
			results[i].Obstacle = "the coupon's total is used up; --raise-total makes room"
		default:
			if taken[one.Serial] {
				highest++
				one.Serial = highest
			}
			row = issuance.Holding{Issuance: one, Status: issuance.StatusIssued}
			byUser[one.UserID], taken[one.Serial] = row, true
			change.Holders = append(change.Holders, row)
			change.Issued++
			results[i].Serial = one.Serial
		}
	}
	return results, nil
}

// countHonoured sets a coupon's count of rows, and raises its total to fit them.
func (c *Coupon) countHonoured(issued int64) ([]statement, error) {
	c.Issued = issued
	c.HoldersVersion++
	count := statement{text: "UPDATE coupons SET issued_quantity = ? WHERE id = ?", args: []any{issued, c.ID}}
	if issued <= c.Total {
		return []statement{count}, nil
	}
	raised := c.Terms
	raised.Total = issued
	history, err := c.setTerms(raised)
	return append(history, count), err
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
