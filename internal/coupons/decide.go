package coupons

import (
	"context"
	"time"

	"coupond/internal/pace"
	"coupond/issuance"
)

// archivedPace is the least time between two looks at the store for the claims on
// one freed coupon.
const archivedPace = 25 * time.Millisecond

// Decide implements [issuance.Gate] for every coupon, also one whose gate is
// freed. Nobody wins that, but its holders must still be told of their issuance,
// which only the store has now. The pace keeps the SQL calls from growing with the
// number of claims.
func (s *Service) Decide(ctx context.Context, call issuance.Call) (issuance.Verdict, error) {
	if !call.Coupon.Freed {
		return s.Gate.Decide(ctx, call)
	}
	_ = pace.Sleep(ctx, archivedPace)
	byUser, err := s.Store.IssuancesOf(ctx, call.Coupon.ID, call.Users)
	if err != nil {
		return issuance.Verdict{}, err
	}
	verdict := issuance.Verdict{Refusal: issuance.Ended}
	for i, user := range call.Users {
		if held, ok := byUser[user]; ok {
			verdict.Held = append(verdict.Held, issuance.Held{Index: i, Issuance: held})
		}
	}
	return verdict, nil
}
