package coupons

import (
	"context"
	"errors"
	"fmt"

	"coupond/internal/pace"
	"coupond/internal/recovery"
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
	if err := s.Gate.CheckWritable(ctx); err != nil {
		return issuance.CouponView{}, false, err
	}
	c, created, err := s.Store.Create(ctx, terms)
	if err != nil {
		return issuance.CouponView{}, false, err
	}
	if err := s.awaitGate(ctx, c.Coupon); err != nil {
		detail := fmt.Sprintf("coupon %d is stored, but cannot be claimed until its gate has been opened; the log has the cause", c.ID)
		return issuance.CouponView{}, false, &issuance.Refusal{Code: issuance.OutcomeUnknown, Detail: detail, Cause: err}
	}
	// Opening the gate was a change too, and wallets need to know of it.
	c, err = s.Store.SharedCoupon(ctx, c.ID)
	if err == nil {
		err = s.Member.Announce(ctx, c.Revision)
	}
	if err != nil {
		return issuance.CouponView{}, false, issuance.Unknown(err)
	}
	return s.current(ctx, c), created, nil
}

// awaitGate opens or frees a coupon's gate. If that takes long, it leaves the job to
// the background, and returns the last failure.
func (s *Service) awaitGate(ctx context.Context, c *issuance.Coupon) error {
	ctx, cancel := context.WithTimeout(ctx, issuance.AnswerWithin)
	defer cancel()
	var failure error
	err := pace.Until(ctx, func() (bool, error) {
		if cached := s.Member.Get(c.ID); cached != nil && cached.Version >= c.Version && cached.Epoch >= c.Epoch {
			c = cached
		}
		done, err := s.Reconciler.Reconcile(ctx, c)
		if err != nil && ctx.Err() == nil {
			failure = err
		}
		return done, nil
	})
	if err == nil {
		return nil
	}
	s.Reconciler.Enqueue(c.ID)
	return errors.Join(failure, err)
}

// Edit changes a coupon's terms, if it is at ifVersion or that is 0.
func (s *Service) Edit(ctx context.Context, c *issuance.Coupon, ifVersion int64, change func(*issuance.Terms)) (issuance.CouponView, error) {
	edited, err := recovery.Update(ctx, s.Reconciler, c.ID, func(from store.Coupon) (store.Coupon, error) {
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
	archived, err := recovery.Update(ctx, s.Reconciler, c.ID, func(from store.Coupon) (store.Coupon, error) {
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
	_ = s.awaitGate(ctx, archived.Coupon) // claims have ended; only freeing waits for the ledger
	return view, nil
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
	change, err := s.Reconciler.LockedChange(ctx, from, func(ctx context.Context, c store.Coupon) (store.Change, error) {
		if terms.Total < c.Issued {
			return store.Change{}, belowIssued(c.Issued)
		}
		edited, err := s.Store.Edit(ctx, c.Coupon, terms, false)
		return store.Change{Coupon: edited}, err
	})
	return change.Coupon, err
}

func belowIssued(issued int64) error {
	return issuance.Refuse(issuance.TotalBelowIssued, fmt.Sprintf("total_quantity must be at least the %d already issued", issued))
}
