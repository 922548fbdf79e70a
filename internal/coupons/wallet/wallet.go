package wallet

import (
	"context"
	"errors"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

// walletFanOut is how many gates one wallet asks at once.
const walletFanOut = 64

// ensureRow makes sure that the store has a user's issuance, if the gate has one. That
// is how everything here works straight after a win, on any instance and queue.
func (s *Service) ensureRow(ctx context.Context, c *issuance.Coupon, user string) error {
	if c.Freed {
		return nil
	}
	// A claim without a slot can only find what the user already holds.
	verdict, err := s.Gate.Decide(ctx, issuance.Call{Coupon: c, Users: []string{user}})
	if err != nil {
		return issuance.NotChanged(err)
	}
	outcome := verdict.Outcomes[0]
	if outcome.Code == issuance.Recovering {
		s.Reconciler.Enqueue(c.ID)
		return gate.ErrClosed
	}
	if !outcome.Pending {
		return nil
	}
	return s.Writer.WriteHolders(ctx, c, verdict.Epoch, []issuance.Issuance{outcome.Issuance})
}

// withRow acts on a user's row, and first writes the row if the win is still pending.
func (s *Service) withRow(ctx context.Context, c *issuance.Coupon, user string, act func() (issuance.Holding, error)) (issuance.Holding, error) {
	h, err := act()
	if errors.Is(err, store.ErrNotIssued) {
		if err := s.ensureRow(ctx, c, user); err != nil {
			return issuance.Holding{}, err
		}
		h, err = act()
	}
	return h.AsOf(issuance.At(time.Now())), err
}

// Holding returns a user's issuance of a coupon.
func (s *Service) Holding(ctx context.Context, c *issuance.Coupon, user string) (issuance.Holding, error) {
	return s.withRow(ctx, c, user, func() (issuance.Holding, error) { return s.Store.Holding(ctx, c.ID, user) })
}

// Redeem spends a user's issuance on an order.
func (s *Service) Redeem(ctx context.Context, c *issuance.Coupon, user, order string) (issuance.Holding, error) {
	return s.withRow(ctx, c, user, func() (issuance.Holding, error) { return s.Store.Redeem(ctx, c.ID, user, order) })
}

// Release undoes an order's redeem, and bars the order from redeeming later.
func (s *Service) Release(ctx context.Context, c *issuance.Coupon, user, order string) (issuance.Holding, error) {
	return s.withRow(ctx, c, user, func() (issuance.Holding, error) { return s.Store.Release(ctx, c.ID, user, order) })
}

// Revoke takes an issuance from its user.
func (s *Service) Revoke(ctx context.Context, c *issuance.Coupon, user, reason string) (issuance.Holding, error) {
	return s.withRow(ctx, c, user, func() (issuance.Holding, error) { return s.Store.Revoke(ctx, c.ID, user, reason) })
}

// Wallet returns a page of a user's issuances. It asks only the gates that have a
// backlog, and asks them before the store, so that no win slips between the two.
func (s *Service) Wallet(ctx context.Context, user string, withBackend bool, at issuance.Cursor) (page issuance.Page[issuance.WalletItem], _ error) {
	backlogged, err := s.Gate.Backlogged(ctx)
	if err != nil {
		return page, err
	}
	var writes errgroup.Group
	writes.SetLimit(walletFanOut)
	for _, id := range backlogged {
		if c := s.Cache.Get(id); c != nil && id > at.After {
			writes.Go(func() error { return s.ensureRow(ctx, c, user) })
		}
	}
	if err := writes.Wait(); err != nil {
		return page, err
	}
	rows, err := s.Store.Wallet(ctx, user, withBackend, at)
	if err != nil {
		return page, err
	}
	page.Next = rows.Next
	for _, h := range rows.Items {
		c, err := s.Cache.Lookup(ctx, strconv.FormatInt(h.CouponID, 10))
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, issuance.WalletItem{Holding: h.AsOf(issuance.At(time.Now())), Coupon: c})
	}
	return page, nil
}
