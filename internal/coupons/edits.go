package coupons

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// mendWait is how long a request waits for a gate to open, or to be freed. The
	// reconciler then finishes the job.
	mendWait = 3 * time.Second
	// editRetry is the longest pause before an edit that lost a race starts again.
	editRetry = 20 * time.Millisecond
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
	s.mend(ctx, c.Coupon)
	if err := s.Member.Announce(ctx, c.Revision); err != nil {
		return issuance.CouponView{}, false, issuance.Unknown(err)
	}
	return s.current(ctx, c), created, nil
}

// mend keeps at a coupon's gate until it is sound, or for mendWait.
func (s *Service) mend(ctx context.Context, c *issuance.Coupon) {
	ctx, cancel := context.WithTimeout(ctx, mendWait)
	defer cancel()
	for {
		if sound, _ := s.Reconciler.Reconcile(ctx, c); sound {
			return
		}
		if pace.Sleep(ctx, editRetry) != nil {
			s.Reconciler.Enqueue(c.ID)
			return
		}
		if known := s.Member.Get(c.ID); known != nil && known.Version >= c.Version {
			c = known
		}
	}
}

// Edit changes a coupon's terms, if it is at ifVersion or that is 0.
func (s *Service) Edit(ctx context.Context, c *issuance.Coupon, ifVersion int64, change func(*issuance.Terms)) (issuance.CouponView, error) {
	edited, err := s.edit(ctx, c.ID, false, func(from *issuance.Coupon) (issuance.Terms, error) {
		terms := from.Terms
		switch {
		case ifVersion != 0 && ifVersion != from.Version:
			return terms, issuance.Refuse(issuance.VersionMismatch, "the coupon has been edited since that version; read it again")
		case from.Archived:
			return terms, issuance.Refuse(issuance.Ended, "an archived coupon cannot be edited")
		}
		change(&terms)
		if err := terms.Check(); err != nil || terms.Key == from.Key || terms.Key == "" {
			return terms, err
		}
		// The store checks the key too, but by then the gate's total may be lowered.
		if owner, _ := s.Member.Lookup(ctx, string(terms.Key)); owner != nil && owner.ID != from.ID {
			return terms, store.ErrKeyTaken
		}
		return terms, nil
	})
	if err != nil {
		return issuance.CouponView{}, err
	}
	return s.current(ctx, edited), nil
}

// Archive ends a coupon's claims for good, and frees its gate once the ledger is empty.
func (s *Service) Archive(ctx context.Context, c *issuance.Coupon) (issuance.CouponView, error) {
	archived, err := s.edit(ctx, c.ID, true, func(from *issuance.Coupon) (issuance.Terms, error) { return from.Terms, nil })
	if err != nil {
		return issuance.CouponView{}, err
	}
	view := s.current(ctx, archived)
	s.mend(ctx, archived.Coupon)
	return view, nil
}

// edit starts again whenever another edit or a recovery gets in between its halves.
func (s *Service) edit(ctx context.Context, id int64, archive bool, want func(*issuance.Coupon) (issuance.Terms, error)) (store.Coupon, error) {
	for {
		from, err := s.Store.Coupon(ctx, id)
		if err != nil {
			return from, err
		}
		terms, err := want(from.Coupon)
		if err != nil || from.Freed {
			return from, err
		}
		edited, err := s.editOnce(ctx, from, terms, archive && !from.Archived)
		if !errors.Is(err, store.ErrMoved) {
			return edited, err
		}
		if pace.Sleep(ctx, rand.N(editRetry)) != nil {
			return from, ctx.Err()
		}
	}
}

// editOnce keeps the store's total from ever being below the gate's: a lower total
// reaches the gate first, and everything else the store first.
func (s *Service) editOnce(ctx context.Context, from store.Coupon, terms issuance.Terms, archive bool) (store.Coupon, error) {
	switch err := s.Gate.PrepareEdit(ctx, from.Coupon, terms.Total); {
	case issuance.CodeOf(err) == issuance.VersionMismatch:
		_, _ = s.Reconciler.Reconcile(ctx, from.Coupon) // the gate may lack the last half of an earlier edit
		return from, store.ErrMoved
	case errors.Is(err, gate.ErrClosed):
		return from, s.closed(from.Coupon)
	case err != nil:
		return from, issuance.NotChanged(err)
	}
	if !archive && terms.Same(from.Terms) {
		return from, nil
	}
	edited, err := s.Store.Edit(ctx, from.Coupon, terms, archive)
	if err != nil {
		return from, err
	}
	// A gate that has closed meanwhile gets the terms when it opens.
	if err := s.Reconciler.ApplyEdit(ctx, edited); err != nil && !errors.Is(err, gate.ErrClosed) {
		s.Reconciler.Enqueue(from.ID)
		return from, issuance.Unknown(err)
	}
	return edited, nil
}
