package wallet

import (
	"context"
	"math"
	"slices"
	"time"

	"coupond/internal/gate"
	"coupond/issuance"
)

// listEnd describes the gate at the start of a list, which goes no further than its
// serial. Later rows may be stored out of order, and a cursor would skip the gaps.
func (s *Service) listEnd(ctx context.Context, c *issuance.Coupon) (gate.Info, error) {
	if c.Freed {
		return gate.Info{Serial: math.MaxInt64}, nil
	}
	return s.Reconciler.InspectOpen(ctx, c)
}

// catchUp makes sure that the store has a row for every serial up to through.
func (s *Service) catchUp(ctx context.Context, c *issuance.Coupon, info gate.Info, through int64) error {
	if info.OldestSerial == 0 || info.OldestSerial > through {
		return nil
	}
	if _, err := s.Writer.WriteLedger(ctx, c, through); err != nil {
		return err
	}
	// A ledger that Redis lost meanwhile would have looked empty.
	_, err := s.Reconciler.InspectOpen(ctx, c)
	return err
}

// Issuances returns a page of a coupon's issuances by serial, pending ones included.
func (s *Service) Issuances(ctx context.Context, c *issuance.Coupon, at issuance.Cursor) (page issuance.Page[issuance.Holding], _ error) {
	info, err := s.listEnd(ctx, c)
	if err != nil {
		return page, err
	}
	// The page ends within Limit serials of the cursor or of the ledger's start.
	through := info.Serial
	if info.OldestSerial > 0 && at.After < through {
		through = min(through, max(at.After, info.OldestSerial)+int64(at.Limit))
	}
	if err := s.catchUp(ctx, c, info, through); err != nil {
		return page, err
	}
	page, err = s.Store.Holdings(ctx, c.ID, at)
	if err != nil {
		return page, err
	}
	shown := trimAndExpire(page.Items, through)
	cutShort := len(shown) < len(page.Items)
	switch {
	case through < info.Serial && (cutShort || page.Next == 0):
		page.Next = through // the rest is still in the ledger
	case cutShort:
		page.Next = 0 // the rest was won after the call
	}
	page.Items = shown
	return page, nil
}

// Export emits, in chunks, every issuance that a coupon had at the call.
func (s *Service) Export(ctx context.Context, c *issuance.Coupon, emit func([]issuance.Holding) error) error {
	info, err := s.listEnd(ctx, c)
	if err == nil {
		err = s.catchUp(ctx, c, info, info.Serial)
	}
	if err != nil {
		return err
	}
	for chunk, err := range s.Store.AllHoldings(ctx, c.ID) {
		if err != nil {
			return err
		}
		shown := trimAndExpire(chunk, info.Serial)
		if err := emit(shown); err != nil || len(shown) < len(chunk) {
			return err
		}
	}
	return nil
}

// trimAndExpire cuts the rows off after a serial, and marks those that have expired.
func trimAndExpire(rows []issuance.Holding, through int64) []issuance.Holding {
	if end := slices.IndexFunc(rows, func(h issuance.Holding) bool { return h.Serial > through }); end >= 0 {
		rows = rows[:end]
	}
	now := issuance.At(time.Now())
	for i := range rows {
		rows[i] = rows[i].AsOf(now)
	}
	return rows
}
