package bench

import (
	"context"
	"fmt"
	"maps"
	"time"

	"coupond/test/load"
)

// warmUpShare is the part of a trial's duration that one pass of the warm-up takes.
const warmUpShare = 8

// trial is one strategy under one workload, once.
type trial struct {
	workload    workload
	strategy    strategy
	connections int
	pool        int // zero for coupond, which has no such setting
	duration    time.Duration
	// rounds is how often a workload that is set up only once takes its figure.
	rounds  int
	holders int64  // of the large audit
	coupons int    // that reopen
	profile string // the file for coupond's CPU profile, if one is wanted
}

// measure runs a trial on a fresh deployment.
func (r *Rig) measure(ctx context.Context, t trial) (figures, error) {
	tune := t.workload.tuning
	tune.pool = t.pool
	d, err := r.deploy(ctx, t.strategy, tune)
	if err != nil {
		return nil, err
	}
	defer d.close()
	f, err := t.workload.run(&session{deployment: d, trial: t}, ctx)
	if err == nil && len(d.relays) > 0 {
		var pings figures
		pings, err = d.roundTrips(ctx)
		maps.Copy(f, pings)
	}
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

// loop plans a closed loop with the trial's connections and duration.
func (s *session) loop(shape load.Shape) load.Plan {
	return s.plan(shape, s.trial.connections, s.trial.duration)
}

// timeOutcome warms up on the first requests of a plan and times the rest. All should
// have the one outcome, and those that do not are errors, in the warm-up too.
func (s *session) timeOutcome(ctx context.Context, plan load.Plan, outcome string) (figures, error) {
	warmUp := plan
	warmUp.Duration /= warmUpShare
	warmUp.Requests = (plan.Requests + warmUpShare - 1) / warmUpShare
	warm, err := load.Run(ctx, warmUp)
	if err != nil {
		return nil, fmt.Errorf("warm up: %w", err)
	}
	plan.First += warm.Sent()
	if plan.Requests > 0 {
		plan.Requests -= warm.Sent()
	}

	m := s.newMeter()
	plan.Started = func() { m.start(ctx) }
	result, err := load.Run(ctx, plan)
	if err != nil {
		return nil, err
	}
	f, err := m.stop(result.Sent())
	f.addOutcome(result, outcome)
	s.logErrors(f, result)
	if failed := otherThan(outcome, warm.Outcomes); failed > 0 {
		f[colErrors] += failed
		s.logErrors(f, warm)
	}
	return f, err
}

// logErrors says what coupond's errors were, since the tables only count them.
func (s *session) logErrors(f figures, result load.Result) {
	if f[colErrors] > 0 && s.strategy.isCoupond() {
		s.rig.logf("%s answered: %s", s.strategy.name, result)
	}
}
