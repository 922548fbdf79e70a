package kafka

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"coupond/internal/pace"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
	// warnInterval keeps an outage from flooding the log.
	warnInterval = 5 * time.Second
)

func newBackOff() *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	return pauses
}

// keepRunning starts run again whenever it fails, until ctx ends. Run calls healthy
// when it has got something done, which makes the next pause short again.
func keepRunning(ctx context.Context, warn func(error), run func(ctx context.Context, healthy func()) error) {
	pauses := newBackOff()
	for {
		err := run(ctx, pauses.Reset)
		if ctx.Err() != nil {
			return
		}
		warn(err)
		if pace.Sleep(ctx, pauses.NextBackOff()) != nil {
			return
		}
	}
}

// warner returns a function that logs at most one error each warnInterval.
func warner(log *slog.Logger, cfg Config, text string) func(error) {
	sometimes := &rate.Sometimes{Interval: warnInterval}
	return func(err error) {
		sometimes.Do(func() { log.Warn(text, "topic", cfg.Topic, "error", cfg.explain(err)) })
	}
}
