// Package load generates HTTP load for the benchmarks. It often shares
// its cores with the server under test, so it speaks HTTP/1.1 over raw keep-alive
// connections and allocates nothing for a request.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// The limits of a Plan.
const (
	MaxConnections = 50_000
	MaxRate        = 10_000_000
	MaxDuration    = 24 * time.Hour
)

const (
	defaultTimeout = 10 * time.Second
	// parallelDials stays below the smallest usual listen backlog.
	parallelDials = 64
	// redialPause keeps a dead server from turning the generator into a busy loop.
	redialPause = 20 * time.Millisecond
	// catchUp is how long past its duration an open loop still sends overdue requests.
	catchUp = time.Second
)

// Plan describes one run. It ends at Duration or after Requests, whichever is first.
type Plan struct {
	Target      Target
	Shape       Shape
	Connections int
	// Rate, in requests a second, makes the loop open: request n is due at n/Rate,
	// and its latency counts from then even if no connection was free to send it.
	// At zero the loop is closed: a connection sends as soon as it is answered.
	Rate     int
	Duration time.Duration
	Requests int64         // zero for no limit
	First    int64         // the number of the first request, so that a run can go on from another
	Timeout  time.Duration // for one answer; ten seconds if zero
	// Started, if set, is called when every connection is open, just before the clock starts.
	Started func()
	// Observe, if set, sees every reply, one at a time. It must be quick.
	Observe  func(Reply)
	FollowUp FollowUp
}

// FollowUp is what a user does next. Straight after request n is answered OK, its
// connection sends follow-up n. The zero value sends nothing.
type FollowUp struct {
	// Shape appends nothing for a request that has no follow-up.
	Shape Shape
	// Observe, if set, sees the reply to every follow-up, one at a time. It is called
	// after the plan's Observe has seen request n, but may overlap with it for others.
	Observe func(Reply)
}

// Validate checks the plan against its limits, as Run does.
func (p Plan) Validate() error {
	switch {
	case p.Connections < 1 || p.Connections > MaxConnections:
		return fmt.Errorf("connections must be from 1 to %d, not %d", MaxConnections, p.Connections)
	case p.Rate < 0 || p.Rate > MaxRate:
		return fmt.Errorf("the rate must be from 0 to %d, not %d", MaxRate, p.Rate)
	case p.Duration <= 0 || p.Duration > MaxDuration:
		return fmt.Errorf("the duration must be above 0 and at most %s, not %s", MaxDuration, p.Duration)
	case p.Requests < 0:
		return errors.New("the number of requests must not be negative")
	}
	return nil
}

// Size returns the most requests that the plan can send.
func (p Plan) Size() int64 {
	size := cmp.Or(p.Requests, math.MaxInt64)
	if p.Rate > 0 {
		size = min(size, int64(math.Ceil(p.Duration.Seconds()*float64(p.Rate))))
	}
	return size
}

// Run carries out the plan. It fails only if the plan is bad or a connection cannot
// be opened at the start; later failures are the outcome NoAnswer. When ctx ends it
// stops sending, waits for the answers in flight, and returns what it has.
func Run(ctx context.Context, plan Plan) (Result, error) {
	if err := plan.Validate(); err != nil {
		return Result{}, err
	}
	plan.Timeout = cmp.Or(plan.Timeout, defaultTimeout)
	if plan.Rate > 0 {
		// Connections take turns, and servers close those that wait long for theirs.
		plan.Connections = min(plan.Connections, plan.Rate)
	}
	conns := make([]*conn, plan.Connections)
	for i := range conns {
		conns[i] = newConn(plan.Target, plan.Timeout)
	}
	defer func() {
		for _, c := range conns {
			c.close()
		}
	}()
	dials, dialCtx := errgroup.WithContext(ctx)
	dials.SetLimit(parallelDials)
	for _, c := range conns {
		dials.Go(func() error { return c.dial(dialCtx) })
	}
	if err := dials.Wait(); err != nil {
		return Result{}, err
	}

	if plan.Started != nil {
		plan.Started()
	}
	r := &run{
		plan: plan, size: plan.Size(), start: time.Now(),
		requests: newRecorder(plan.Duration, plan.Observe), followUps: newRecorder(plan.Duration, plan.FollowUp.Observe),
	}
	var senders sync.WaitGroup
	for _, c := range conns {
		senders.Go(func() { r.drive(ctx, c) })
	}
	senders.Wait()

	elapsed := time.Since(r.start)
	result := Result{
		Outcomes: r.requests.outcomes(elapsed), FollowUps: r.followUps.outcomes(elapsed),
		Elapsed: elapsed, FirstErr: cmp.Or(r.requests.firstErr, r.followUps.firstErr),
	}
	if plan.Rate > 0 {
		result.Unsent = r.size - result.Sent()
	}
	return result, nil
}

type run struct {
	plan  Plan
	size  int64
	start time.Time
	next  atomic.Int64

	requests, followUps *recorder
}

// drive sends requests on one connection until the run is over.
func (r *run) drive(ctx context.Context, c *conn) {
	stop := r.plan.Duration
	if r.plan.Rate > 0 {
		stop += catchUp
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	var request []byte
	for now := time.Since(r.start); now < stop && ctx.Err() == nil; {
		n := r.next.Add(1) - 1
		if n >= r.size {
			return
		}
		due := now
		if r.plan.Rate > 0 {
			due = time.Duration(float64(n) / float64(r.plan.Rate) * float64(time.Second))
			if due > now && !sleep(ctx, timer, due-now) {
				return
			}
		}
		n += r.plan.First
		request = r.plan.Shape(request[:0], n)
		resp, err := c.roundTrip(ctx, request, r.start.Add(max(now, due)))
		now = time.Since(r.start)
		outcome := r.requests.record(n, resp, err, due, now)
		if outcome == OK && r.plan.FollowUp.Shape != nil {
			request = r.plan.FollowUp.Shape(request[:0], n)
			if len(request) > 0 {
				due = now
				resp, err = c.roundTrip(ctx, request, r.start.Add(now))
				now = time.Since(r.start)
				r.followUps.record(n, resp, err, due, now)
			}
		}
		if err != nil {
			sleep(ctx, timer, redialPause)
			now = time.Since(r.start)
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, timer *time.Timer, d time.Duration) bool {
	timer.Reset(d)
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
