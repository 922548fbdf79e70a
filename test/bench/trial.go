package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/test/load"
)

// The workloads.
const (
	sellOut     = "sell-out"
	allWin      = "all-win"
	manyCoupons = "many-coupons"
	burst       = "burst"
	killNine    = "kill-9"
	leaseEnds   = "lease"
	serials     = "serials"
)

const (
	// The drop of k6/burst.js.
	dropStock  = 5000
	burstRate  = 5000
	burstUsers = 20_000

	manyCouponsCount = 1000
	// warmUpStock is few enough for the slowest baseline to sell in a moment.
	warmUpStock = 16
	// warmUpShare is the part of a trial's duration that one pass of the warm-up takes.
	warmUpShare = 8
	// laggingPatience is how long a lagging baseline's writers are watched after the load.
	laggingPatience = 300 * time.Millisecond
)

// trial is one strategy under one workload, once.
type trial struct {
	workload    string
	strategy    strategy
	connections int
	pool        int // zero for coupond, which has no such setting
	duration    time.Duration
	profile     string // the file for coupond's CPU profile, if one is wanted
}

// measure runs a trial on a fresh deployment.
func (r *Rig) measure(ctx context.Context, t trial) (figures, error) {
	run, tune := (*session).timed, tuning{pool: t.pool}
	switch t.workload {
	case killNine:
		run = (*session).killed
	case leaseEnds:
		run, tune.lease, tune.stall = (*session).outlivedLease, shortLease, stallUnderLock
	}
	d, err := r.deploy(ctx, t.strategy, tune)
	if err != nil {
		return nil, err
	}
	defer d.close()
	f, err := run(&session{deployment: d, trial: t}, ctx)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w\n%s", err, d.server.LogTail())
	}
	return f, err
}

// session is a trial under way.
type session struct {
	*deployment
	trial   trial
	witness witness
}

// claims plans a closed loop whose wins the witness sees.
func (s *session) claims(users load.Users, duration time.Duration, coupons ...int64) load.Plan {
	plan := s.plan(s.target.Claims(users, coupons...), s.trial.connections, duration)
	if s.strategy.stores() {
		plan.Observe = s.witness.observe(users, coupons)
	}
	return plan
}

// timed warms up, runs one of the four workloads of speed, and checks the rows.
func (s *session) timed(ctx context.Context) (figures, error) {
	plan, err := s.prepare(ctx)
	if err != nil {
		return nil, err
	}
	f, line, err := s.watch(ctx, plan)
	if err != nil || !s.strategy.stores() {
		return f, err
	}
	f.addStorage(line, plan.Duration)
	if s.trial.workload == burst {
		// Its wins end in the first second, so later backlogs show no trend.
		delete(f, colBacklogMiddle)
		delete(f, colBacklogEnd)
		delete(f, colBacklogGrowth)
	}
	v, err := s.verify(ctx, &s.witness)
	f[colOversold] = float64(v.oversold)
	// A win that is still queued is not lost.
	if last := line[len(line)-1]; !s.strategy.lagging || last.stored >= last.wins {
		f[colLost] = float64(v.unstored)
	}
	return f, err
}

// prepare returns the plan of the timed part, with the deployment warm and idle.
func (s *session) prepare(ctx context.Context) (load.Plan, error) {
	var (
		users   = s.rig.crowd()
		coupons []int64
		rate    int
		granted int64
		err     error
	)
	switch s.trial.workload {
	case sellOut:
		granted = dropStock - warmUpStock
	case allWin:
		coupons, err = s.create(ctx, 1, endlessStock)
	case manyCoupons:
		coupons, err = s.create(ctx, manyCouponsCount, endlessStock)
	case burst:
		coupons, err = s.create(ctx, 1, dropStock)
		users.Count, rate = burstUsers, burstRate
	}
	if err != nil {
		return load.Plan{}, err
	}
	sold, err := s.warmUp(ctx, granted)
	if err != nil {
		return load.Plan{}, fmt.Errorf("warm up: %w", err)
	}
	if s.trial.workload == sellOut {
		coupons = []int64{sold}
	}
	plan := s.claims(users, s.trial.duration, coupons...)
	plan.Rate = rate
	return plan, nil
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
		return 0, fmt.Errorf("%w (last answers: %s)", err, result)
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
		cpuBefore  figures
		loadOver   atomic.Bool
		helpers    errgroup.Group
	)
	take := func() (drained bool, err error) {
		stored, err := s.stored(ctx)
		now := sample{time.Since(start), s.witness.count.Load() - winsBefore, stored - storedBefore}
		line = append(line, now)
		return now.stored >= now.wins, err
	}
	plan.Started = func() {
		start, cpuBefore = time.Now(), s.cpu()
		helpers.Go(func() error { return s.saveProfile(ctx) })
		helpers.Go(func() error {
			return await(ctx, "the load to end", plan.Duration+drainPatience, func() (bool, error) {
				_, err := take()
				return loadOver.Load(), err
			})
		})
	}
	result, err := load.Run(ctx, plan)
	loadOver.Store(true)
	f := s.cpu()
	for c, seconds := range f {
		f[c] = (seconds - cpuBefore[c]) * 1e6 / float64(result.Sent())
	}
	f[colRSS] = residentMB(s.server.PID())
	if err := errors.Join(err, helpers.Wait()); err != nil {
		return nil, nil, err
	}
	if f.addAnswers(result); f[colErrors] > 0 && s.strategy.isCoupond() {
		s.rig.logf("%s answered: %s", s.strategy.name, result)
	}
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

// cpu returns the CPU seconds that each process has used.
func (s *session) cpu() figures {
	f := figures{
		colServerCPU:    cpuSeconds(s.server.PID()),
		colRedisCPU:     cpuSeconds(s.redis.PID()),
		colMySQLCPU:     cpuSeconds(s.rig.mysql.PID()),
		colGeneratorCPU: cpuSeconds(os.Getpid()),
	}
	if s.strategy.name == coupondKafka {
		f[colKafkaCPU] = cpuSeconds(s.rig.kafka.PID())
	}
	return f
}
