package bench

import (
	"context"
	"fmt"

	"coupond/test/load"
)

// redeemRows is the most redeems of a trial, since each spends an issuance of its own.
const redeemRows = 50_000

// redeems times redeems by the holders of that many coupons.
func redeems(coupons int) runner {
	return func(s *session, ctx context.Context) (figures, error) {
		h, err := s.newHoldings(ctx, coupons, redeemRows)
		if err != nil {
			return nil, err
		}
		if !s.strategy.stores() {
			return s.timeOutcome(ctx, s.loop(s.orders("/redeem", h.scattered)), load.OK)
		}
		return s.timeOrders(ctx, "/redeem", "redeemed", h.scattered, h.holders)
	}
}

// releases redeems for as long as the timed part, and times the release of those orders.
func (s *session) releases(ctx context.Context) (figures, error) {
	h, err := s.newHoldings(ctx, 1, redeemRows)
	if err != nil {
		return nil, err
	}
	var redeemed []holding
	plan := s.loop(s.orders("/redeem", h.scattered))
	plan.Requests = h.holders
	plan.Observe = func(reply load.Reply) {
		if reply.Outcome == load.OK {
			redeemed = append(redeemed, h.scattered(reply.Request))
		}
	}
	result, err := load.Run(ctx, plan)
	if err != nil {
		return nil, err
	}
	if len(redeemed) < 2 {
		return nil, fmt.Errorf("too few redeems to release: %s", result)
	}
	return s.timeOrders(ctx, "/release", "issued", func(n int64) holding { return redeemed[n] }, int64(len(redeemed)))
}

// timeOrders times up to count requests, each of which should give another row the status.
func (s *session) timeOrders(ctx context.Context, action, status string, pick picker, count int64) (figures, error) {
	before, err := s.rowsWithStatus(ctx, status)
	if err != nil {
		return nil, err
	}
	plan := s.loop(s.orders(action, pick))
	plan.Requests = count
	check := &answerCheck{isTrue: func(reply load.Reply) bool { return showsStatus(reply, pick(reply.Request).user, status) }}
	f, err := s.timeChecked(ctx, plan, check)
	if err != nil {
		return nil, err
	}
	return f, s.checkChanged(ctx, status, before, check.ok)
}

// checkChanged makes sure that every answered request gave a row the status. There may
// be more such rows, since a request that failed may also have taken effect.
func (d *deployment) checkChanged(ctx context.Context, status string, before, answered int64) error {
	after, err := d.rowsWithStatus(ctx, status)
	if err == nil && after-before < answered {
		err = fmt.Errorf("%d requests were answered, but only %d rows became %s", answered, after-before, status)
	}
	return err
}

func (d *deployment) rowsWithStatus(ctx context.Context, status string) (rows int64, err error) {
	err = d.database.DB.GetContext(ctx, &rows, `SELECT COUNT(*) FROM issuances WHERE status = ?`, status)
	return rows, err
}
