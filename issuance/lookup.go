package issuance

import "context"

// LookUp asks a coupon's gate about up to [MaxBatch] users, as a claim without slots would.
// A holder's outcome is [AlreadyIssued] or [Revoked], or [OutcomeUnknown] for a win that may
// be shown only once it has its row. Anyone else's is [NotIssued], or [Recovering] if the
// gate is closed.
func (s *Service) LookUp(ctx context.Context, couponID int64, users []string) ([]Outcome, error) {
	inFlight := s.cfg.Begin(couponID)
	verdict, err := s.askGate(ctx, Call{Coupon: inFlight.Coupon, Users: users, Revision: inFlight.Revision})
	kept := s.keepRepeats(verdict, &inFlight)
	inFlight.Done()
	if err != nil {
		return nil, err
	}
	if !kept || !verdict.Durable {
		hidePending(verdict.Outcomes)
	}
	// The gate looks for a holder first, so any refusal of the claim means that there is none.
	replaceCodes(verdict.Outcomes, NotIssued, QueueFull, SoldOut, NotStarted, Ended, Paused, Unavailable)
	return verdict.Outcomes, nil
}
