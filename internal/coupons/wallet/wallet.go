package wallet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/issuance"
)

// walletFanOut is how many gates one wallet asks at once.
const walletFanOut = 64

// Wallet returns a page of a user's issuances, or [gate.ErrClosed] if it cannot be sure
// that the page is whole. It asks Redis before the store, so that no win slips between the two.
func (s *Service) Wallet(ctx context.Context, user string, withBackend bool, at issuance.Cursor) (page issuance.Page[issuance.WalletItem], _ error) {
	mayShow := func(c *issuance.Coupon) bool {
		return c.ID > at.After && (withBackend || c.Access != issuance.AccessBackend)
	}
	unsure, err := s.writePending(ctx, user, mayShow)
	if err != nil {
		return page, err
	}
	rows, err := s.Store.Wallet(ctx, user, withBackend, at)
	if err != nil {
		return page, err
	}
	ids := make([]int64, len(rows.Items))
	for i, h := range rows.Items {
		ids[i] = h.CouponID
	}
	for _, id := range unsure {
		_, hasRow := slices.BinarySearch(ids, id)
		if onThisPage := rows.Next == 0 || id <= rows.Next; onThisPage && !hasRow {
			s.Reconciler.Enqueue(id)
			return page, gate.ErrClosed
		}
	}

	coupons, err := s.Cache.ByID(ctx, ids)
	if err != nil {
		return page, err
	}
	page.Next = rows.Next
	for _, h := range rows.Items {
		if coupons[h.CouponID] == nil {
			return page, cluster.ErrStale // it is still being created
		}
		page.Items = append(page.Items, issuance.WalletItem{Holding: h.AsOf(issuance.At(time.Now())), Coupon: coupons[h.CouponID]})
	}
	return page, nil
}

// writePending gives a user's pending wins their rows, asking only the gates that have a
// backlog. It returns the coupons of which Redis cannot say whether the user has one.
func (s *Service) writePending(ctx context.Context, user string, mayShow func(*issuance.Coupon) bool) (unsure []int64, _ error) {
	listing, err := s.Gate.List(ctx)
	if err != nil {
		return nil, err
	}
	unsure, err = s.away(ctx, listing, mayShow, time.Now())
	if len(unsure) > 0 {
		// They may have been recovered since the last poll, so the next one is waited for.
		unsure, err = s.away(ctx, listing, mayShow, time.Now().Add(issuance.FreshFor))
	}
	if err != nil {
		return nil, err
	}

	var mu sync.Mutex
	var writes errgroup.Group
	writes.SetLimit(walletFanOut)
	for _, id := range listing.Backlogged {
		c := s.Cache.Get(id)
		if c == nil || !mayShow(c) {
			continue
		}
		writes.Go(func() error {
			err := s.ensureRow(ctx, c, user)
			if !errors.Is(err, gate.ErrClosed) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			unsure = append(unsure, c.ID)
			return nil
		})
	}
	err = writes.Wait()
	return unsure, err
}

// away returns the coupons whose gate was loaded before Redis last lost data, or may have,
// once the cache is fresh for a time.
func (s *Service) away(ctx context.Context, listing gate.Listing, mayShow func(*issuance.Coupon) bool, freshFor time.Time) (ids []int64, _ error) {
	if err := s.Cache.AwaitFresh(ctx, freshFor); err != nil {
		return nil, err
	}
	for c := range s.Cache.Away(listing.Homes) {
		if mayShow(c) {
			ids = append(ids, c.ID)
		}
	}
	return ids, nil
}
