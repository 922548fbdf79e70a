// Package coupons creates, changes and shows coupons.
package coupons

import (
	"context"
	"sync"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/issuance"
)

// Service serves the API's requests.
type Service struct {
	Gate       *gate.Gate
	Store      *store.Store
	Member     *cluster.Member
	Reconciler *recovery.Reconciler

	mu     sync.RWMutex
	counts map[int64]*cachedCount
}

// Lookup finds a coupon by ID or key.
func (s *Service) Lookup(ctx context.Context, ref string) (*issuance.Coupon, error) {
	return s.Member.Lookup(ctx, ref)
}

// closed raises the alarm for a gate that was found closed, and refuses.
func (s *Service) closed(c *issuance.Coupon) error {
	s.Reconciler.Enqueue(c.ID)
	return gate.ErrClosed
}

// inspect describes a gate, which must be open.
func (s *Service) inspect(ctx context.Context, c *issuance.Coupon) (gate.Info, error) {
	info, err := s.Gate.Inspect(ctx, c)
	if err != nil {
		return info, issuance.NotChanged(err)
	}
	if !info.Open {
		return info, s.closed(c)
	}
	return info, nil
}
