package wallet

import (
	"context"
	"math"
	"slices"
	"time"

	"coupond/internal/gate"
	"coupond/issuance"
)

// horizon returns the gate as it is now. Lists stop at its serial: beyond it rows
// may still be missing, and a cursor that passed them would never come back.
func (s *Service) horizon(ctx context.Context, c *issuance.Coupon) (gate.Info, error) {
	if c.Freed {
		return gate.Info{Serial: math.MaxInt64}, nil
	}
	return s.inspect(ctx, c)
}

// flush has the store catch up with a gate, as far as a serial.
func (s *Service) flush(ctx context.Context, c *issuance.Coupon, info gate.Info, through int64) error {
	if info.OldestSerial == 0 || info.OldestSerial > through {
		return nil
	}
	if _, err := s.Sweeper.Flush(ctx, c, through); err != nil {
		return issuance.NotChanged(err)
	}
	// A ledger that Redis lost meanwhile would also have looked flushed.
	_, err := s.inspect(ctx, c)
	return err
}

// Issuances returns a page of a coupon's issuances by serial, pending ones included.
func (s *Service) Issuances(ctx context.Context, c *issuance.Coupon, at issuance.Cursor) (page issuance.Page[issuance.Holding], _ error) {
	info, err := s.horizon(ctx, c)
	if err != nil {
		return page, err
	}
	// The page ends within Limit serials of the cursor or of the ledger's start.
	through := info.Serial
	if info.OldestSerial > 0 && at.After < through {
		through = min(through, max(at.After, info.OldestSerial)+int64(at.Limit))
	}
	if err := s.flush(ctx, c, info, through); err != nil {
		return page, err
	}
	if page, err = s.Store.Holdings(ctx, c.ID, at); err != nil {
		return page, err
	}
	shown := present(page.Items, through)
	switch cutShort := len(shown) < len(page.Items); {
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
	info, err := s.horizon(ctx, c)
	if err == nil {
		err = s.flush(ctx, c, info, info.Serial)
	}
	if err != nil {
		return err
	}
	for chunk, err := range s.Store.AllHoldings(ctx, c.ID) {
		if err != nil {
			return err
		}
		shown := present(chunk, info.Serial)
		if err := emit(shown); err != nil || len(shown) < len(chunk) {
			return err
		}
	}
	return nil
}

// present returns the rows up to a serial, as they read now.
func present(rows []issuance.Holding, through int64) []issuance.Holding {
	if end := slices.IndexFunc(rows, func(h issuance.Holding) bool { return h.Serial > through }); end >= 0 {
		rows = rows[:end]
	}
	now := issuance.At(time.Now())
	for i := range rows {
		rows[i] = rows[i].AsOf(now)
	}
	return rows
}
