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

// Service keeps a coupon's row in the store and its gate in Redis together.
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
