package bench

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	"coupond/test/load"
)

const (
	steadyRate = 10_000
	// Of steadyRate's winners, one in walletEvery opens the wallet.
	walletEvery = 10
)

// shortQueue holds two seconds of steadyRate. The default queue would outlast the
// timed part even if nothing were written, and QUEUE_FULL could never be seen.
var shortQueue = tuning{args: []string{"--queue-capacity", strconv.Itoa(2 * steadyRate)}}

// nextStep is what a winner does straight after the win.
type nextStep struct {
	shape func(*deployment, picker) load.Shape
	// status is what the answer must show of the win.
	status string
}

var (
	openWallet = &nextStep{func(d *deployment, pick picker) load.Shape { return d.reads("/wallet", pick) }, "issued"}
	redeemWin  = &nextStep{func(d *deployment, pick picker) load.Shape { return d.orders("/redeem", pick) }, "redeemed"}
)

// follow has one winner in every take the step after a plan of claims by users, which
// must have a size. It returns the check that each answer shows the win.
func (s *session) follow(plan *load.Plan, step *nextStep, every int64, users load.Users, coupon int64) *answerCheck {
	serials, witness := make([]int64, plan.Size()), plan.Observe
	plan.Observe = func(reply load.Reply) {
		witness(reply)
		serials[reply.Request] = reply.Serial()
	}
	check := &answerCheck{isTrue: func(reply load.Reply) bool {
		return reply.Serial() == serials[reply.Request] && showsStatus(reply, users.ID(reply.Request), step.status)
	}}
	shape := step.shape(s.deployment, func(n int64) holding { return holding{coupon, users.ID(n)} })
	plan.FollowUp = load.FollowUp{Observe: check.observe, Shape: func(dst []byte, n int64) []byte {
		if n%every != 0 {
			return dst
		}
		return shape(dst, n)
	}}
	return check
}

// drops times drops in which every user wins and then takes the step, unless that is nil.
// One is over in a moment, so they are repeated for the trial's duration.
func drops(step *nextStep) runner {
	return func(s *session, ctx context.Context) (figures, error) {
		if _, err := s.warmUp(ctx, 0); err != nil {
			return nil, err
		}
		var each []figures
		m := s.newMeter()
		m.start(ctx)
		for start := time.Now(); time.Since(start) < s.trial.duration; {
			f, err := s.oneDrop(ctx, step)
			if err != nil {
				return nil, err
			}
			each = append(each, f)
		}
		f, err := m.stop(int64(len(each)) * dropStock)
		if err != nil {
			return nil, err
		}
		maps.Copy(f, summarise(each))
		v, err := s.verify(ctx, &s.witness)
		f[colOversold], f[colLost] = float64(v.oversold), float64(v.unstored)
		return f, err
	}
}

// oneDrop is timed until its last answer, and counts commits until its last row.
func (s *session) oneDrop(ctx context.Context, step *nextStep) (figures, error) {
	coupon, err := s.createOne(ctx, dropStock)
	if err != nil {
		return nil, err
	}
	users, check := s.rig.crowd(), &answerCheck{}
	plan := s.claims(users, drainPatience, coupon)
	plan.Requests = dropStock
	if step != nil {
		check = s.follow(&plan, step, 1, users, coupon)
	}
	before, err := s.commits(ctx)
	if err != nil {
		return nil, err
	}
	result, err := load.Run(ctx, plan)
	if err := errors.Join(err, check.err()); err != nil {
		return nil, err
	}
	if err := s.awaitRows(ctx, coupon, result.Outcomes[load.OK].Count()); err != nil {
		return nil, err
	}
	after, err := s.commits(ctx)
	f := figures{colSeconds: result.Elapsed.Seconds()}
	if after > before { // a server without a binary log counts none
		f[colCommits] = after - before
	}
	f.addAnswers(result)
	s.logErrors(f, result)
	return f, err
}

// steadyWins times wins at a constant rate, of whose winners some open the wallet.
func (s *session) steadyWins(ctx context.Context) (figures, error) {
	ids, err := s.prepare(ctx, 1, endlessStock)
	if err != nil {
		return nil, err
	}
	users := s.rig.crowd()
	plan := s.claims(users, s.trial.duration, ids...)
	plan.Rate = steadyRate
	check := s.follow(&plan, openWallet, walletEvery, users, ids[0])
	f, err := s.timeClaims(ctx, plan)
	return f, errors.Join(err, check.err())
}
