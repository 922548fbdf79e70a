package bench

import (
	"context"
	"time"

	"coupond/test/load"
)

const (
	// A server is killed at half the stock, or after killAfter if it is too slow for that.
	killAfter = 400 * time.Millisecond

	leaseStock     = 20
	shortLease     = 5 * time.Millisecond
	stallUnderLock = 20 * time.Millisecond
)

// killed kills the server in mid-drop, starts it again, lets more users ask, and
// checks every win that either life showed.
func (s *session) killed(ctx context.Context) (figures, error) {
	if _, err := s.warmUp(ctx, 0); err != nil {
		return nil, err
	}
	coupon, err := s.createOne(ctx, dropStock)
	if err != nil {
		return nil, err
	}
	before := s.witness.count.Load()
	if err := s.claimUntilKilled(ctx, coupon); err != nil {
		return nil, err
	}
	if err := s.server.Restart(); err != nil {
		return nil, err
	}
	after := s.claims(s.rig.crowd(), killAfter, coupon)
	if s.strategy.lagging {
		// Few enough to be written at once, so that whatever is missing died in the kill.
		after.Requests = warmUpStock
	}
	if _, err := load.Run(ctx, after); err != nil {
		return nil, err
	}
	var v verdict
	_, err = poll(ctx, s.patience(), func() (bool, error) {
		v, err = s.verify(ctx, &s.witness)
		return v.unstored == 0, err
	})
	return figures{
		colWins: float64(s.witness.count.Load() - before), colOversold: float64(v.oversold), colLost: float64(v.unstored),
	}, err
}

func (s *session) claimUntilKilled(ctx context.Context, coupon int64) error {
	loadCtx, killNow := context.WithCancel(ctx)
	defer killNow()
	killed := make(chan struct{})
	context.AfterFunc(loadCtx, func() {
		s.server.Kill()
		close(killed)
	})
	plan := s.claims(s.rig.crowd(), drainPatience, coupon)
	observe := plan.Observe
	plan.Started = func() { time.AfterFunc(killAfter, killNow) }
	plan.Observe = func(reply load.Reply) {
		if observe(reply); s.witness.count.Load() >= dropStock/2 {
			killNow()
		}
	}
	_, err := load.Run(loadCtx, plan)
	killNow()
	<-killed
	return err
}

// outlivedLease sells a coupon out under a lock whose lease ends before each commit.
// Two holders then save the same count, and wins outrun the counter.
func (s *session) outlivedLease(ctx context.Context) (figures, error) {
	coupon, err := s.createOne(ctx, leaseStock)
	if err != nil {
		return nil, err
	}
	loadCtx, stop := context.WithCancel(ctx)
	defer stop()
	plan := s.claims(s.rig.crowd(), drainPatience, coupon)
	plan.Connections = min(plan.Connections, leaseStock)
	observe := plan.Observe
	plan.Observe = func(reply load.Reply) {
		if observe(reply); reply.Outcome == soldOut {
			stop()
		}
	}
	if _, err := load.Run(loadCtx, plan); err != nil {
		return nil, err
	}
	counter, err := s.stored(ctx)
	if err != nil {
		return nil, err
	}
	v, err := s.verify(ctx, &s.witness)
	return figures{colWins: float64(s.witness.count.Load()), colCounter: float64(counter), colOversold: float64(v.oversold)}, err
}
