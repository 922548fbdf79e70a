package audit

import (
	"context"
	"time"

	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

const couponsPerPage = 500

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
	list := func(at issuance.Cursor) (issuance.Page[store.Coupon], error) { return a.Store.Coupons(ctx, at) }
	for coupons, err := range issuance.AllPages(couponsPerPage, list) {
		if err != nil {
			return nil, err
		}
		for _, coupon := range coupons {
			ids = append(ids, coupon.ID)
		}
	}
	return ids, nil
}

// AwaitDrained reports whether a coupon's gate came to be open, with an empty ledger,
// in time. It waits through an outage.
func (a *Auditor) AwaitDrained(ctx context.Context, id int64, timeout time.Duration) bool {
	if a.StoreOnly {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return pace.Until(ctx, func() (bool, error) { return a.drained(ctx, id), nil }) == nil
}

func (a *Auditor) drained(ctx context.Context, id int64) bool {
	coupon, err := a.Store.Coupon(ctx, id)
	if err != nil {
		return false
	}
	if coupon.Freed {
		return true
	}
	info, err := a.Gate.Inspect(ctx, coupon.Coupon)
	return err == nil && info.Open && info.OldestSerial == 0
}
