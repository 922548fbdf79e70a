package recovery

import (
	"context"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

// Swept counts what [SweepRedis] did for one coupon.
type Swept struct {
	CouponID      int64
	Added, Parked int
}

// SweepRedis writes what the ledgers of a Redis still hold. That Redis need not be the
// deployment's present one. Report is told of each coupon whose ledger had entries.
//
// A win of an epoch that has ended could clash with a claim that is being shown at this
// moment. So it gets its row only on hold, and is parked otherwise.
func SweepRedis(ctx context.Context, g *gate.Gate, s *store.Store, report func(Swept)) error {
	for coupons, err := range s.AllCoupons(ctx) {
		if err != nil {
			return err
		}
		for _, c := range coupons {
			if err := sweepLedger(ctx, g, s, c.Coupon, report); err != nil {
				return err
			}
		}
	}
	return nil
}

func sweepLedger(ctx context.Context, g *gate.Gate, s *store.Store, c *issuance.Coupon, report func(Swept)) error {
	swept, hadEntries := Swept{CouponID: c.ID}, false
	for page, err := range g.Ledger(ctx, c) {
		if err != nil {
			return err
		}
		hadEntries = true
		if err := sweepPage(ctx, g, s, page, &swept); err != nil {
			return err
		}
	}
	if hadEntries {
		report(swept)
	}
	return nil
}

func sweepPage(ctx context.Context, g *gate.Gate, s *store.Store, page []*issuance.Entry, swept *Swept) error {
	head, err := s.Head(ctx)
	if err != nil {
		return err
	}
	if !head.Stands() {
		for _, e := range page {
			e.Fence = e.Epoch
		}
	}
	written, err := s.Write(ctx, page)
	if err != nil {
		return err
	}
	swept.Added += written.New
	swept.Parked += written.Parked
	var stored []*issuance.Entry
	for i, e := range page {
		switch written.Results[i] {
		case issuance.Stored:
			stored = append(stored, e)
		case issuance.Fenced:
			parked, err := s.ParkUnstored(ctx, e, "it was swept from a Redis that was left behind, after the coupon went on sale again")
			if err != nil {
				return err
			}
			swept.Parked += parked
		case issuance.Parked:
		}
	}
	return g.Confirm(ctx, stored)
}
