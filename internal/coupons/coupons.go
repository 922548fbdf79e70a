// Package coupons creates, changes and shows coupons.
package coupons

import (
	"context"
	"math"

	lru "github.com/hashicorp/golang-lru/v2"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/pace"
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

	// confirmations share a look at the gate among the requests of a stale cache.
	confirmations *pace.Coalescer[*issuance.Coupon, struct{}, bool]

	counts *lru.Cache[int64, *cachedCount]
}

// New returns the service.
func New(g *gate.Gate, st *store.Store, member *cluster.Member, reconciler *recovery.Reconciler) *Service {
	s := &Service{Gate: g, Store: st, Member: member, Reconciler: reconciler}
	s.counts, _ = lru.New[int64, *cachedCount](maxCounts) // fails only for a size below 1
	s.confirmations = pace.NewCoalescer(math.MaxInt, issuance.LookupWait, s.confirm)
	return s
}

// Resume lifts the hold with an ID. It does nothing if none stands, and refuses if another does.
func (s *Service) Resume(ctx context.Context, hold string) error {
	revision, err := s.Store.LiftHold(ctx, hold)
	if err != nil {
		return err
	}
	if err := s.Member.Announce(ctx, revision); err != nil {
		return issuance.Unknown(err)
	}
	return nil
}
