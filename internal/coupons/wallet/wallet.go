package wallet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

// walletFanOut is how many gates one wallet asks at once. It is also the most that it
// asks only because the index cannot speak for them.
const walletFanOut = 64

// Wallet returns a page of a user's issuances, or [gate.ErrClosed] if it cannot be sure
// that the page is whole. It asks Redis before the store, so that no win slips between the two.
func (s *Service) Wallet(ctx context.Context, user string, withBackend bool, at issuance.Cursor) (page issuance.Page[issuance.WalletItem], _ error) {
	mayShow := func(c *issuance.Coupon) bool {
		return c.ID > at.After && (withBackend || c.Access != issuance.AccessBackend)
	}
	mayBePending, err := s.mayBePending(ctx, user, mayShow)
	if err != nil {
		return page, err
	}
	rows, err := s.Store.Wallet(ctx, user, withBackend, at)
	if err != nil {
		return page, err
	}
	if len(mayBePending) > 0 {
		if rows, err = s.addUnstored(ctx, user, rows, at.Limit, mayBePending); err != nil {
			return page, err
		}
	}
	page.Next = rows.Next
	page.Items, err = s.withCoupons(ctx, rows.Items)
	return page, err
}

// mayBePending returns the coupons of which a user may have a win without a row: those
// that the index names, and those that were loaded before Redis last lost the index.
func (s *Service) mayBePending(ctx context.Context, user string, mayShow func(*issuance.Coupon) bool) (coupons []*issuance.Coupon, _ error) {
	pending, err := s.pending.Read(ctx, struct{}{}, user)
	if err != nil {
		return nil, err
	}
	freshFor := time.Now()
	if slices.ContainsFunc(pending.Coupons, func(id int64) bool { return s.Cache.Get(id) == nil }) {
		freshFor = freshFor.Add(issuance.FreshFor) // it may be newer than the last poll
	}
	if err := s.Cache.AwaitFresh(ctx, freshFor); err != nil {
		return nil, err
	}
	if coupons, err = s.away(pending, mayShow); err != nil {
		return nil, err
	}
	for _, id := range pending.Coupons {
		if c := s.Cache.Get(id); c != nil && mayShow(c) {
			coupons = append(coupons, c)
		}
	}
	slices.SortFunc(coupons, func(a, b *issuance.Coupon) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(coupons, func(a, b *issuance.Coupon) bool { return a.ID == b.ID }), nil
}

// away returns the coupons that the index cannot speak for, and has them recovered.
func (s *Service) away(pending gate.Pending, mayShow func(*issuance.Coupon) bool) (coupons []*issuance.Coupon, err error) {
	for c := range s.Cache.Away(pending.Homes) {
		if !mayShow(c) {
			continue
		}
		if len(coupons) == walletFanOut {
			err = gate.ErrClosed
			break
		}
		coupons = append(coupons, c)
	}
	for _, c := range coupons {
		s.Reconciler.Enqueue(c.ID)
	}
	return coupons, err
}

// addUnstored asks the gates of those coupons that belong on a page and have no row
// there, and adds the user's wins to it.
func (s *Service) addUnstored(
	ctx context.Context, user string, page issuance.Page[issuance.Holding], limit int, coupons []*issuance.Coupon,
) (issuance.Page[issuance.Holding], error) {
	coupons = slices.DeleteFunc(coupons, func(c *issuance.Coupon) bool {
		_, hasRow := slices.BinarySearchFunc(page.Items, c.ID, func(h issuance.Holding, id int64) int { return cmp.Compare(h.CouponID, id) })
		return hasRow || page.Next != 0 && c.ID > page.Next
	})
	found := make([]issuance.Holding, len(coupons))
	var lookUps errgroup.Group
	lookUps.SetLimit(walletFanOut)
	for i, c := range coupons {
		lookUps.Go(func() (err error) {
			found[i], err = s.findUnstored(ctx, c, user)
			if errors.Is(err, store.ErrNotIssued) {
				return nil
			}
			return err
		})
	}
	if err := lookUps.Wait(); err != nil {
		return page, err
	}

	// The store's rows may be shared with another request of the same user, so they are copied.
	page.Items = slices.Concat(page.Items, slices.DeleteFunc(found, func(h issuance.Holding) bool { return h.UserID == "" }))
	slices.SortFunc(page.Items, func(a, b issuance.Holding) int { return cmp.Compare(a.CouponID, b.CouponID) })
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], page.Items[limit-1].CouponID
	}
	return page, nil
}

func (s *Service) withCoupons(ctx context.Context, holdings []issuance.Holding) ([]issuance.WalletItem, error) {
	ids := make([]int64, len(holdings))
	for i, h := range holdings {
		ids[i] = h.CouponID
	}
	coupons, err := s.Cache.ByID(ctx, ids)
	if err != nil {
		return nil, err
	}
	items, now := make([]issuance.WalletItem, len(holdings)), issuance.At(time.Now())
	for i, h := range holdings {
		if coupons[h.CouponID] == nil {
			return nil, cluster.ErrStale // it is still being created
		}
		items[i] = issuance.WalletItem{Holding: h.AsOf(now), Coupon: coupons[h.CouponID]}
	}
	return items, nil
}
