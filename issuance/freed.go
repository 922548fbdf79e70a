package issuance

import (
	"context"
	"time"
)

// freedPace is the least time between two looks at the store for the claims on one
// freed coupon, so that SQL calls do not grow with the number of claims.
const freedPace = 25 * time.Millisecond

// askStore stands in for the gate of a freed coupon. Nobody wins that, but its
// holders must still be told of their issuance, which only the store has now.
func (s *Service) askStore(ctx context.Context, call Call) (Verdict, error) {
	time.Sleep(freedPace)
	byUser, err := s.cfg.HoldingsOf(ctx, call.Coupon.ID, call.Users)
	if err != nil {
		return Verdict{}, err
	}
	outcomes := fill(make([]Outcome, len(call.Users)), Ended)
	for i, user := range call.Users {
		switch held, ok := byUser[user]; {
		case held.Status == StatusRevoked:
			outcomes[i].Code = Revoked
		case ok:
			outcomes[i] = Outcome{Code: AlreadyIssued, Issuance: held.Issuance}
		}
	}
	return Verdict{Outcomes: outcomes}, nil
}
