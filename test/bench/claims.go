package bench

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/test/load"
)

const (
	// The drop of k6/burst.js.
	dropStock  = 5000
	burstRate  = 5000
	burstUsers = 20_000

	manyCouponsCount = 1000
	// warmUpStock is few enough for the slowest baseline to sell in a moment.
	warmUpStock = 16
	// laggingPatience is how long a lagging baseline's writers are watched after the load.
	laggingPatience = 300 * time.Millisecond
)

// claims plans a closed loop whose wins the witness sees.
func (s *session) claims(users load.Users, duration time.Duration, coupons ...int64) load.Plan {
	plan := s.plan(s.target.Claims(users, coupons...), s.trial.connections, duration)
	if s.strategy.stores() {
		plan.Observe = s.witness.observe(users, coupons)
	}
	return plan
}

// soldOutClaims times new users asking for a coupon whose stock is gone and stored.
func (s *session) soldOutClaims(ctx context.Context) (figures, error) {
	coupon, err := s.warmUp(ctx, dropStock-warmUpStock)
	if err != nil {
		return nil, err
	}
	return s.timeClaims(ctx, s.claims(s.rig.crowd(), s.trial.duration, coupon))
}

// winningClaims times new users asking in turn for coupons that cannot run out.
func winningClaims(coupons int) runner {
	return func(s *session, ctx context.Context) (figures, error) {
		ids, err := s.prepare(ctx, coupons, endlessStock)
		if err != nil {
			return nil, err
		}
		return s.timeClaims(ctx, s.claims(s.rig.crowd(), s.trial.duration, ids...))
	}
}

// burstOfClaims times a drop at a constant rate, in which users ask again.
func (s *session) burstOfClaims(ctx context.Context) (figures, error) {
	ids, err := s.prepare(ctx, 1, dropStock)
	if err != nil {
		return nil, err
	}
	users := s.rig.crowd()
	users.Count = burstUsers
	plan := s.claims(users, s.trial.duration, ids...)
	plan.Rate = burstRate
	f, err := s.timeClaims(ctx, plan)
	// Its wins end in the first second, so later backlogs show no trend.
	delete(f, colBacklogMiddle)
	delete(f, colBacklogEnd)
	delete(f, colBacklogGrowth)
	return f, err
}

// timeClaims runs a plan of claims, and checks the rows.
func (s *session) timeClaims(ctx context.Context, plan load.Plan) (figures, error) {
	f, line, err := s.watch(ctx, plan)
	if err != nil || !s.strategy.stores() {
		return f, err
	}
	f.addStorage(line, plan.Duration)
	v, err := s.verify(ctx, &s.witness)
	f[colOversold] = float64(v.oversold)
	// A win that is still queued is not lost.
	if last := line[len(line)-1]; !s.strategy.lagging || last.stored >= last.wins {
		f[colLost] = float64(v.unstored)
	}
	return f, err
}

// prepare creates coupons, and leaves the deployment warm and idle.
func (s *session) prepare(ctx context.Context, coupons int, total int64) ([]int64, error) {
	ids, err := s.create(ctx, coupons, total)
	if err != nil {
		return nil, err
	}
	_, err = s.warmUp(ctx, 0)
	return ids, err
}

// warmUp has every connection race for the last units of a coupon that already has
// granted holders. It returns that coupon, sold out and with all its rows stored.
func (s *session) warmUp(ctx context.Context, granted int64) (int64, error) {
	coupon, err := s.createOne(ctx, granted+warmUpStock)
	if err != nil {
		return 0, err
	}
	if granted > 0 {
		if err := s.grant(ctx, coupon, s.rig.crowd(), granted); err != nil {
			return 0, err
		}
		s.witness.granted = map[int64]int64{coupon: granted}
	}
	var result load.Result
	if err := await(ctx, "a sell-out", drainPatience, func() (bool, error) {
		result, err = load.Run(ctx, s.claims(s.rig.crowd(), s.trial.duration/warmUpShare, coupon))
		return !s.strategy.stores() || result.Outcomes[soldOut].Count() > 0, err
	}); err != nil {
		return 0, fmt.Errorf("warm up: %w (last answers: %s)", err, result)
	}
	if !s.strategy.stores() {
		return coupon, nil
	}
	return coupon, s.awaitRows(ctx, coupon, granted+warmUpStock)
}

// watch runs the plan while it samples the store, and goes on sampling until the
// backlog is written or the strategy's patience is over.
func (s *session) watch(ctx context.Context, plan load.Plan) (figures, timeline, error) {
	storedBefore, err := s.stored(ctx)
	if err != nil {
		return nil, nil, err
	}
	var (
		winsBefore = s.witness.count.Load()
		start      time.Time
		line       timeline
		m          = s.newMeter()
		loadOver   atomic.Bool
		sampler    errgroup.Group
	)
	take := func() (drained bool, err error) {
		stored, err := s.stored(ctx)
		now := sample{time.Since(start), s.witness.count.Load() - winsBefore, stored - storedBefore}
		line = append(line, now)
		return now.stored >= now.wins, err
	}
	alsoStart := plan.Started
	plan.Started = func() {
		if alsoStart != nil {
			alsoStart()
		}
		m.start(ctx)
		start = time.Now()
		sampler.Go(func() error {
			return await(ctx, "the load to end", plan.Duration+drainPatience, func() (bool, error) {
				_, err := take()
				return loadOver.Load(), err
			})
		})
	}
	result, err := load.Run(ctx, plan)
	loadOver.Store(true)
	f, meterErr := m.stop(result.Sent())
	if err := errors.Join(err, meterErr, sampler.Wait()); err != nil {
		return nil, nil, err
	}
	f.addAnswers(result)
	s.logErrors(f, result)
	_, err = poll(ctx, s.patience(), take)
	return f, line, err
}

// patience is how long after the load a missing row may still arrive.
func (s *session) patience() time.Duration {
	switch {
	case s.strategy.isCoupond():
		return drainPatience
	case s.strategy.lagging:
		return laggingPatience
	}
	return 0
}
