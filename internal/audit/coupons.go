package audit

import (
	"context"
	"time"

	"coupond/internal/gate"
	"coupond/internal/pace"
)

// Coupons returns the ID of the coupon with an ID or key, or of every coupon for "".
func (a *Auditor) Coupons(ctx context.Context, ref string) ([]int64, error) {
	if ref != "" {
		coupon, err := a.Store.Find(ctx, ref)
		if err != nil {
			return nil, err
		}
		return []int64{coupon.ID}, nil
	}
	var ids []int64
	for coupons, err := range a.Store.AllCoupons(ctx) {
		if err != nil {
			return nil, err
		}
		for _, coupon := range coupons {
			ids = append(ids, coupon.ID)
		}
	}
	return ids, nil
}

// AwaitDrained reports whether, in time, a coupon's gate came to be open and all that its
// ledger then held was written. It waits through an outage.
func (a *Auditor) AwaitDrained(ctx context.Context, id int64, timeout time.Duration) bool {
	if a.StoreOnly {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var first gate.Info
	return pace.Until(ctx, func() (bool, error) {
		coupon, err := a.Store.Coupon(ctx, id)
		if err != nil || coupon.Freed {
			return err == nil, nil
		}
		info, err := a.Gate.Inspect(ctx, coupon.Coupon)
		if !first.Open {
			first = info
		}
		return err == nil && info.Open && info.HasWritten(first), nil
	}) == nil
}
