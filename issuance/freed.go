package issuance

import (
	"context"
	"slices"
	"time"
)

// askStore stands in for the gate of a freed coupon. Nobody wins that, but its
// holders must still be told of their issuance, which only the store has now.
//
// A coupon's batches come one at a time, so a crowd of any size takes one connection.
func (s *Service) askStore(ctx context.Context, call Call) (Verdict, error) {
	sent := time.Now()
	byUser, err := s.cfg.HoldingsOf(ctx, call.Coupon.ID, call.Users)
	if err != nil {
		return Verdict{}, err
	}
	verdict := Verdict{Outcomes: freedOutcomes(call.Users, byUser)}
	if !slices.ContainsFunc(verdict.Outcomes, func(o Outcome) bool { return o.Code == Ended }) {
		return verdict, nil
	}
	// The count tells the sold-out cache whether the coupon has gained a holder.
	verdict.Serial, err = s.cfg.CountIssued(ctx, call.Coupon.ID)
	if err != nil {
		return Verdict{}, err
	}
	s.cfg.SoldOut.Learn(call.Coupon, verdict, sent)
	return verdict, nil
}

func freedOutcomes(users []string, byUser map[string]Holding) []Outcome {
	outcomes := fill(make([]Outcome, len(users)), Ended)
	for i, user := range users {
		switch held, ok := byUser[user]; {
		case held.Status == StatusRevoked:
			outcomes[i].Code = Revoked
		case ok:
			outcomes[i] = Outcome{Code: AlreadyIssued, Issuance: held.Issuance}
		}
	}
	return outcomes
}
