package rehearse

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/client"
	"coupond/internal/pace"
)

const (
	claimTimeout = 10 * time.Second
	// catchUp is how long past its duration a burst still sends overdue claims.
	catchUp = time.Second
	// redialPause keeps a server that is down from causing a busy loop. It does not
	// grow, because the burst must hold its rate.
	redialPause = 20 * time.Millisecond
	// parallelDials stays below the smallest usual listen backlog.
	parallelDials = 64
)

// Burst sends the claims. Claim n is due at n/rate, and its latency counts from then
// even if no connection was free to send it. Progress is told how many have ended,
// by one goroutine at a time.
func (r *Rehearsal) Burst(ctx context.Context, progress func(done int64)) (Result, error) {
	// A client of its own gives each sender one connection. Senders take turns, so
	// with more of them than claims a second the connections would be closed as idle.
	senders := make([]*client.Client, min(r.options.Connections, r.options.Rate))
	for i := range senders {
		senders[i] = client.New(r.options.URL, r.options.key())
		defer senders[i].Close()
	}
	if err := connect(ctx, senders); err != nil {
		return Result{}, fmt.Errorf("connect: %w", err)
	}

	b := &burst{Rehearsal: r, began: time.Now(), progress: progress, result: newResult(r.options.Claims())}
	var running sync.WaitGroup
	for _, sender := range senders {
		running.Go(func() { b.send(ctx, sender) })
	}
	running.Wait()
	if ctx.Err() != nil {
		return Result{}, interrupted(ctx)
	}
	return b.result, nil
}

// connect opens every connection, so that no handshake counts as a claim's latency.
func connect(ctx context.Context, senders []*client.Client) error {
	dials, ctx := errgroup.WithContext(ctx)
	dials.SetLimit(parallelDials)
	for _, sender := range senders {
		dials.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, claimTimeout)
			defer cancel()
			response, err := sender.Do(ctx, client.Request{Method: http.MethodGet, Path: "/healthz"})
			if err != nil {
				return err
			}
			defer response.Body.Close()
			_, err = io.Copy(io.Discard, response.Body)
			return err
		})
	}
	return dials.Wait()
}

type burst struct {
	*Rehearsal
	began time.Time
	next  atomic.Int64 // the first claim that no sender has taken

	mu       sync.Mutex // also guards the rehearsal's answers
	result   Result
	progress func(done int64)
}

// send takes claims, and sends each when it is due, until the burst is over.
func (b *burst) send(ctx context.Context, sender *client.Client) {
	for ctx.Err() == nil && time.Since(b.began) < b.options.Duration+catchUp {
		n := b.next.Add(1) - 1
		if n >= b.options.Claims() {
			return
		}
		due := b.began.Add(time.Duration(float64(n) / float64(b.options.Rate) * float64(time.Second)))
		if pace.Sleep(ctx, time.Until(due)) != nil {
			return
		}
		answered := b.claim(ctx, sender, n%b.options.Users, due)
		if !answered {
			_ = pace.Sleep(ctx, redialPause)
		}
	}
}

// claim sends and records one claim, and reports whether it was answered.
func (b *burst) claim(ctx context.Context, sender *client.Client, user int64, due time.Time) bool {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	answer, err := sender.Claim(ctx, b.CouponID, userID(user))
	latency := time.Since(due)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.answers.record(user, answer)
	b.result.record(answer, err, latency)
	b.progress(b.options.Claims() - b.result.Unsent)
	return err == nil
}
