package wallet

import (
	"context"
	"errors"
	"time"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/issuance"
)

// Holding returns a user's issuance of a coupon, whether or not it has its row yet.
func (s *Service) Holding(ctx context.Context, c *issuance.Coupon, user string) (issuance.Holding, error) {
	h, err := s.Store.Holding(ctx, c.ID, user)
	if errors.Is(err, store.ErrNotIssued) {
		h, err = s.findUnstored(ctx, c, user)
	}
	return h.AsOf(issuance.At(time.Now())), err
}

// findUnstored returns an issuance that had no row earlier in the request, or
// [store.ErrNotIssued]. Without a row it cannot have been used.
func (s *Service) findUnstored(ctx context.Context, c *issuance.Coupon, user string) (issuance.Holding, error) {
	if c.Freed {
		return s.Store.Holding(ctx, c.ID, user) // it may have been freed only just now
	}
	found, err := s.lookUps.Read(ctx, c.ID, user)
	switch {
	case err != nil:
		return issuance.Holding{}, err
	case found.Code == issuance.NotIssued:
		return issuance.Holding{}, store.ErrNotIssued
	case found.Code == issuance.Recovering:
		return issuance.Holding{}, gate.ErrClosed
	case found.Code == issuance.OutcomeUnknown:
		return s.awaitRow(ctx, c, user)
	case found.Pending:
		return issuance.Holding{Issuance: found.Issuance, Status: issuance.StatusIssued}, nil
	}
	return s.Store.Holding(ctx, c.ID, user) // its row has come meanwhile
}

// awaitRow waits for the row of a win that the gate has shown. Writing the row here would
// make the writer's whole batch fail on it and start again. If no queue has the win, the
// copy that the look-up has kept is written.
func (s *Service) awaitRow(ctx context.Context, c *issuance.Coupon, user string) (h issuance.Holding, _ error) {
	err := pace.Until(ctx, func() (_ bool, err error) {
		s.Hurry()
		h, err = s.Store.Holding(ctx, c.ID, user)
		if errors.Is(err, store.ErrNotIssued) {
			return false, nil
		}
		return true, err
	})
	return h, err
}

// withRow acts on a user's row, and first waits for the row if the win is still pending.
// That is how it works straight after a win, on any instance and queue.
func (s *Service) withRow(ctx context.Context, c *issuance.Coupon, user string, act func() (issuance.Holding, error)) (issuance.Holding, error) {
	h, err := act()
	if errors.Is(err, store.ErrNotIssued) {
		if _, err := s.findUnstored(ctx, c, user); err != nil {
			return h, err
		}
		if _, err := s.awaitRow(ctx, c, user); err != nil {
			return h, err
		}
		h, err = act()
	}
	return h.AsOf(issuance.At(time.Now())), err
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
