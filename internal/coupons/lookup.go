package coupons

import (
	"context"
	"slices"
	"time"

	"coupond/issuance"
)

// Lookup finds a coupon by ID or key, for a request that arrived at a time.
//
// A cache that is stale may have missed that the key was moved, or the coupon hidden.
// Claims must still go on while the store is down, so the gate is asked then: an edit
// has reached it by the time that it is answered.
func (s *Service) Lookup(ctx context.Context, ref string, arrived time.Time) (*issuance.Coupon, error) {
	// Freshness is read first, or it could vouch for a coupon from before the poll.
	fresh := s.Member.IsFresh(arrived)
	c := s.Member.Find(ref)
	if c != nil && fresh {
		return c, nil
	}
	asked := time.Now() // a slow body does not use up the time for this
	if c != nil && s.gateConfirms(c) {
		return c, nil
	}
	return s.Member.Lookup(ctx, ref, asked)
}

// gateConfirms reports whether a coupon's gate still has the same key and access.
func (s *Service) gateConfirms(c *issuance.Coupon) bool {
	ctx, cancel := context.WithTimeout(context.Background(), issuance.LookupWait)
	defer cancel()
	confirmed, err := s.confirmations.Read(ctx, c, struct{}{})
	return err == nil && confirmed
}

func (s *Service) confirm(ctx context.Context, c *issuance.Coupon, askers []struct{}) ([]bool, error) {
	info, err := s.Gate.Inspect(ctx, c)
	return slices.Repeat([]bool{info.HasAddressOf(c)}, len(askers)), err
}
