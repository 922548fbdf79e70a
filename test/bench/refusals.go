package bench

import (
	"context"
	"time"

	"coupond/internal/client"
)

// repeatHolders ask again, in turn, for the coupon that they hold.
const repeatHolders = 50_000

func startLater(terms *client.Terms) { terms.StartsAt = time.Now().Add(24 * time.Hour) }
func endEarlier(terms *client.Terms) { terms.EndsAt = time.Now().Add(-time.Hour) }
func pause(terms *client.Terms)      { terms.Paused = true }

// refusedClaims times new users asking for a coupon whose terms refuse them with the code.
func refusedClaims(code string, change func(*client.Terms)) runner {
	return func(s *session, ctx context.Context) (figures, error) {
		terms := usualTerms(dropStock)
		change(&terms)
		coupon, err := s.admin.Create(ctx, terms)
		if err != nil {
			return nil, err
		}
		return s.timeOutcome(ctx, s.loop(s.target.Claims(s.rig.crowd(), coupon.ID)), code)
	}
}

// archivedClaims times new users asking for a coupon that is archived, and whose
// holders Redis no longer has.
func (s *session) archivedClaims(ctx context.Context) (figures, error) {
	h, err := s.newHoldings(ctx, 1, dropStock)
	if err != nil {
		return nil, err
	}
	coupon := h.coupons[0]
	if _, err := s.admin.Archive(ctx, coupon); err != nil {
		return nil, err
	}
	if err := await(ctx, "the gate to be freed", drainPatience, func() (bool, error) {
		report, err := s.admin.Audit(ctx, coupon)
		if isTemporary(client.Code(err)) {
			return false, nil
		}
		return report.Gate == "freed", err
	}); err != nil {
		return nil, err
	}
	return s.timeOutcome(ctx, s.loop(s.target.Claims(s.rig.crowd(), coupon)), ended)
}

// holdersClaims times the holders of an open coupon asking for it again.
func (s *session) holdersClaims(ctx context.Context) (figures, error) {
	h, err := s.newHoldings(ctx, 1, repeatHolders)
	if err != nil {
		return nil, err
	}
	h.users.Count = h.holders
	return s.timeOutcome(ctx, s.loop(s.target.Claims(h.users, h.coupons...)), alreadyIssued)
}
