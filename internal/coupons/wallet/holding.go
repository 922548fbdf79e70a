package wallet

import (
	"context"
	"errors"
	"time"

	"coupond/internal/gate"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/issuance"
)

// ensureRow makes sure that the store has a user's issuance, if the gate has one. That
// is how everything here works straight after a win, on any instance and queue.
func (s *Service) ensureRow(ctx context.Context, c *issuance.Coupon, user string) error {
	if c.Freed {
		return nil
	}
	win, epoch, err := s.Gate.PendingWin(ctx, c, user)
	if errors.Is(err, gate.ErrClosed) {
		s.Reconciler.Enqueue(c.ID)
	}
	if win == nil {
		return err
	}
	return s.Writer.WriteHolders(ctx, c, epoch, []issuance.Issuance{*win})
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

// Revoke takes an issuance from its user. It is a locked change, so that the gate
// answers the user's claims with [issuance.Revoked] from then on.
func (s *Service) Revoke(ctx context.Context, c *issuance.Coupon, user, reason string) (issuance.Holding, error) {
	// A revoke that is refused, or is a repeat, need not make claims wait.
	h, err := s.Holding(ctx, c, user)
	if err != nil || h.Status == issuance.StatusRevoked {
		return h, err
	}
	if _, err := h.Revoke(); err != nil {
		return h, err
	}
	change, err := recovery.Update(ctx, s.Reconciler, c.ID, func(from store.Coupon) (store.Change, error) {
		return s.Reconciler.LockedChange(ctx, from, func(ctx context.Context, c store.Coupon) (store.Change, error) {
			return s.Store.Revoke(ctx, c, user, reason)
		})
	})
	if err != nil {
		return h, err
	}
	return change.Holders[0], nil
}
