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

const (
	// maxWallets is the most that are read together.
	maxWallets = 256
	// walletFanOut is how many gates one wallet asks at once.
	walletFanOut = 64
	// maxUnindexed is the most gates that a wallet asks in place of the index. With more, it
	// waits for their recovery.
	maxUnindexed = 64
)

// reading is what Redis, and then the store, have said about a user.
type reading struct {
	store.Wallet
	// mayBePending has the coupons of which the user may have a win that has no row.
	mayBePending []int64
}

// Wallet returns a page of a user's issuances, or [gate.ErrClosed] if it cannot be sure
// that the page is whole.
func (s *Service) Wallet(ctx context.Context, user string, withBackend bool, at issuance.Cursor) (page issuance.Page[issuance.WalletItem], _ error) {
	query := store.WalletQuery{WithBackend: withBackend, Cursor: at}
	read, err := s.wallets.Read(ctx, query, user)
	if err != nil {
		return page, err
	}
	if read.CutOff {
		alone, err := s.Store.Wallets(ctx, query, []string{user})
		if err != nil {
			return page, err
		}
		read.Wallet = alone[0]
	}
	if len(read.mayBePending) > 0 {
		if read.Page, err = s.addUnstored(ctx, user, query, read); err != nil {
			return page, err
		}
	}
	page.Next = read.Next
	page.Items, err = s.withCoupons(ctx, read.Items)
	return page, err
}

// readTogether asks Redis before the store, so that no win slips between the two.
func (s *Service) readTogether(ctx context.Context, query store.WalletQuery, users []string) ([]reading, error) {
	pending, err := s.Gate.PendingOf(ctx, users)
	if err != nil {
		return nil, err
	}
	unindexed, err := s.unindexed(ctx, query, pending.Homes)
	if err != nil {
		return nil, err
	}
	wallets, err := s.Store.Wallets(ctx, query, users)
	if err != nil {
		return nil, err
	}
	readings := make([]reading, len(users))
	for i, user := range users {
		readings[i] = reading{wallets[i], slices.Concat(pending.Coupons[user], unindexed)}
	}
	return readings, nil
}

// unindexed returns the coupons whose pending wins the index may lack, because Redis has lost
// the index since their gates were loaded. It has them recovered.
func (s *Service) unindexed(ctx context.Context, query store.WalletQuery, homes map[issuance.Text]bool) (ids []int64, _ error) {
	if err := s.Cache.AwaitFresh(ctx, time.Now()); err != nil {
		return nil, err
	}
	for c := range s.Cache.Away(homes) {
		if !mayShow(query, c) {
			continue
		}
		if len(ids) == maxUnindexed {
			s.Reconciler.ScanNow()
			return nil, gate.ErrClosed
		}
		ids = append(ids, c.ID)
	}
	for _, id := range ids {
		s.Reconciler.Enqueue(id)
	}
	return ids, nil
}

func mayShow(query store.WalletQuery, c *issuance.Coupon) bool {
	return c.ID > query.After && (query.WithBackend || c.Access != issuance.AccessBackend)
}

// addUnstored returns the page with the user's wins that belong on it and have no row.
func (s *Service) addUnstored(ctx context.Context, user string, query store.WalletQuery, read reading) (issuance.Page[issuance.Holding], error) {
	page, limit := read.Page, query.Limit
	coupons, err := s.gatesToAsk(ctx, query, read)
	if err != nil || len(coupons) == 0 {
		return page, err
	}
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

	// The store's rows lie beside other users', so they are copied.
	page.Items = slices.Concat(page.Items, slices.DeleteFunc(found, func(h issuance.Holding) bool { return h.UserID == "" }))
	slices.SortFunc(page.Items, func(a, b issuance.Holding) int { return cmp.Compare(a.CouponID, b.CouponID) })
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], page.Items[limit-1].CouponID
	}
	return page, nil
}

// gatesToAsk returns the coupons that may be pending, would be on the page, and have no row there.
func (s *Service) gatesToAsk(ctx context.Context, query store.WalletQuery, read reading) ([]*issuance.Coupon, error) {
	slices.Sort(read.mayBePending)
	ids := slices.DeleteFunc(slices.Compact(read.mayBePending), func(id int64) bool {
		_, hasRow := slices.BinarySearchFunc(read.Items, id, func(h issuance.Holding, id int64) int { return cmp.Compare(h.CouponID, id) })
		return hasRow || read.Next != 0 && id > read.Next
	})
	coupons, err := s.Cache.ByID(ctx, ids)
	if err == nil && slices.Contains(coupons, nil) { // one may be newer than the last poll
		if err = s.Cache.AwaitFresh(ctx, time.Now().Add(issuance.FreshFor)); err == nil {
			coupons, err = s.Cache.ByID(ctx, ids)
		}
	}
	return slices.DeleteFunc(coupons, func(c *issuance.Coupon) bool { return c == nil || !mayShow(query, c) }), err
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
		if coupons[i] == nil {
			return nil, cluster.ErrStale // it is still being created
		}
		items[i] = issuance.WalletItem{Holding: h.AsOf(now), Coupon: coupons[i]}
	}
	return items, nil
}
