package bench

import (
	"context"
	"fmt"
	"time"

	"coupond/internal/client"
	"coupond/test/load"
)

// reopen times how long after a restart of Redis every gate is open again.
func (s *session) reopen(ctx context.Context) (figures, error) {
	s.rig.logf("creating %s coupons", grouped(int64(s.trial.coupons)))
	ids, err := s.create(ctx, s.trial.coupons, endlessStock)
	if err != nil {
		return nil, err
	}
	if err := s.winEach(ctx, ids); err != nil {
		return nil, err
	}
	rounds := make([]figures, s.trial.rounds)
	for i := range rounds {
		if rounds[i], err = s.reopenOnce(ctx, ids); err != nil {
			return nil, err
		}
	}
	return summarise(rounds), nil
}

// reopenOnce sends no claim until the instance has counted a recovery for each coupon,
// because a claim would hurry its gate. Claims then show that the count was true.
func (s *session) reopenOnce(ctx context.Context, ids []int64) (figures, error) {
	before, err := s.gatesRecovered(ctx)
	if err != nil {
		return nil, err
	}
	s.rig.logf("restarting Redis")
	if err := s.redis.Restart(); err != nil {
		return nil, err
	}
	m, start := s.newMeter(), time.Now()
	m.start(ctx)
	var opened float64
	if err := await(ctx, "every gate to be recovered", resumePatience, func() (_ bool, err error) {
		opened, err = s.gatesRecovered(ctx)
		return opened-before >= float64(len(ids)), err
	}); err != nil {
		return nil, err
	}
	elapsed := time.Since(start)
	f, err := m.stop(int64(len(ids)))
	if err != nil {
		return nil, err
	}
	f[colSeconds], f[colCoupons] = elapsed.Seconds(), float64(len(ids))

	if err := s.winEach(ctx, ids); err != nil {
		return nil, err
	}
	after, err := s.gatesRecovered(ctx)
	if err == nil && after > opened {
		err = fmt.Errorf("%.0f gates were recovered after all had been counted as open", after-opened)
	}
	return f, err
}

func (d *deployment) gatesRecovered(ctx context.Context) (float64, error) {
	return d.admin.Metric(ctx, "coupond_recoveries_total", client.Labels{"result": "ok"})
}

// winEach has a new user win each coupon at the first try, and waits for the rows.
func (s *session) winEach(ctx context.Context, ids []int64) error {
	before, err := s.stored(ctx)
	if err != nil {
		return err
	}
	plan := s.plan(s.target.Claims(s.rig.crowd(), ids...), s.trial.connections, drainPatience)
	plan.Requests = int64(len(ids))
	if _, err := rateOf(ctx, plan, load.OK); err != nil {
		return fmt.Errorf("claim each coupon: %w", err)
	}
	return s.awaitStored(ctx, before+plan.Requests)
}
