package coupons

import (
	"context"
	"errors"
	"fmt"

	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

// Create adds a coupon and opens its gate. Created is false if the key already
// belonged to a coupon with these terms.
func (s *Service) Create(ctx context.Context, terms issuance.Terms) (_ issuance.CouponView, created bool, _ error) {
	if err := terms.Check(); err != nil {
		return issuance.CouponView{}, false, err
	}
	// Without Redis the coupon could be stored but not claimed.
	if err := s.Gate.Ping(ctx); err != nil {
		return issuance.CouponView{}, false, err
	}
	c, created, err := s.Store.Create(ctx, terms)
	if err != nil {
		return issuance.CouponView{}, false, err
	}
	s.awaitGate(ctx, c.Coupon)
	if err := s.Member.Announce(ctx, c.Revision); err != nil {
		return issuance.CouponView{}, false, issuance.Unknown(err)
	}
	return s.current(ctx, c), created, nil
}

// awaitGate opens or frees a coupon's gate. If that takes long, it leaves the job to
// the background.
func (s *Service) awaitGate(ctx context.Context, c *issuance.Coupon) {
	ctx, cancel := context.WithTimeout(ctx, issuance.AnswerWithin)
	defer cancel()
	err := pace.Until(ctx, func() (bool, error) {
		if cached := s.Member.Get(c.ID); cached != nil && cached.Version >= c.Version {
			c = cached
		}
		done, _ := s.Reconciler.Reconcile(ctx, c)
		return done, nil
	})
	if err != nil {
		s.Reconciler.Enqueue(c.ID)
	}
}

// Edit changes a coupon's terms, if it is at ifVersion or that is 0.
func (s *Service) Edit(ctx context.Context, c *issuance.Coupon, ifVersion int64, change func(*issuance.Terms)) (issuance.CouponView, error) {
	edited, err := s.update(ctx, c.ID, func(from store.Coupon) (store.Coupon, error) {
		if ifVersion != 0 && ifVersion != from.Version {
			return from, issuance.Refuse(issuance.VersionMismatch, "the coupon has been edited since that version; read it again")
		}
		terms := from.Terms
		change(&terms)
		if err := terms.Check(); err != nil {
			return from, err
		}
		if from.Archived {
			return s.editArchived(ctx, from, terms)
		}
		if terms.Total < from.Total {
			return s.lowerTotal(ctx, from, terms)
		}
		return s.plainEdit(ctx, from, terms, false)
	})
	if err != nil {
		return issuance.CouponView{}, err
	}
	return s.current(ctx, edited), nil
}

// Archive ends a coupon's claims for good, and frees its gate once the ledger is empty.
func (s *Service) Archive(ctx context.Context, c *issuance.Coupon) (issuance.CouponView, error) {
	archived, err := s.update(ctx, c.ID, func(from store.Coupon) (store.Coupon, error) {
		if from.Freed {
			return from, nil
		}
		archive := !from.Archived // a repeat only makes sure that the gate knows
		return s.plainEdit(ctx, from, from.Terms, archive)
	})
	if err != nil {
		return issuance.CouponView{}, err
	}
	view := s.current(ctx, archived)
	s.awaitGate(ctx, archived.Coupon)
	return view, nil
}

// update tries a change on the coupon as the store has it, and starts again whenever
// another change or a recovery gets in between.
func (s *Service) update(ctx context.Context, id int64, try func(from store.Coupon) (store.Coupon, error)) (store.Coupon, error) {
	return pace.Retry(ctx, func() (store.Coupon, error) {
		from, err := s.Store.Coupon(ctx, id)
		if err != nil {
			return from, err
		}
		return try(from)
	}, func(err error) bool { return errors.Is(err, store.ErrMoved) })
}

// plainEdit is for an edit that the gate may safely learn of late: the store first,
// and then the gate. Claims go on meanwhile, also if the store stalls.
func (s *Service) plainEdit(ctx context.Context, from store.Coupon, terms issuance.Terms, archive bool) (store.Coupon, error) {
	// A recovery that is under way could open the gate with the terms from before.
	// One that starts later raises the epoch, and the store then refuses the edit.
	if _, err := s.Reconciler.EnsureInStep(ctx, from.Coupon); err != nil {
		return from, err
	}
	if !archive && terms.Same(from.Terms) {
		return from, nil
	}
	edited, err := s.Store.Edit(ctx, from.Coupon, terms, archive)
	if err != nil {
		return from, err
	}
	if err := s.Reconciler.ApplyTerms(ctx, edited); err != nil {
		s.Reconciler.Enqueue(from.ID)
		return from, issuance.Unknown(err)
	}
	return edited, nil
}

// lowerTotal is for an edit that takes stock away. A gate that learned of it late
// would make winners for whom the store has no room, so it is a locked change.
func (s *Service) lowerTotal(ctx context.Context, from store.Coupon, terms issuance.Terms) (store.Coupon, error) {
	// An edit that is bound to be refused need not make claims wait.
	info, err := s.Reconciler.InspectOpen(ctx, from.Coupon)
	if err != nil {
		return from, err
	}
	if terms.Total < info.Count {
		return from, belowIssued(info.Count)
	}
	return s.Reconciler.LockedChange(ctx, from.Coupon, func(ctx context.Context, c store.Coupon) (store.Coupon, error) {
		if terms.Total < c.Issued {
			return c, belowIssued(c.Issued)
		}
		return s.Store.Edit(ctx, c.Coupon, terms, false)
	})
}

func belowIssued(issued int64) error {
	return issuance.Refuse(issuance.TotalBelowIssued, fmt.Sprintf("total_quantity must be at least the %d already issued", issued))
}
