// Package pace has the ways to wait: for a time, for a condition, after a failure, for
// a batch to fill, and for a call that is shared.
package pace

import (
	"context"
	"time"
)

// longestPoll is the most that [Until] waits between two looks.
const longestPoll = 25 * time.Millisecond

// Sleep waits for d, or returns the cause if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Every does a job now, and again after each pause, until ctx ends.
func Every(ctx context.Context, pause time.Duration, job func(context.Context)) {
	for {
		job(ctx)
		if Sleep(ctx, pause) != nil {
			return
		}
	}
}

// Until asks done until it says yes or fails, or until ctx ends. It is for
// conditions that usually hold within milliseconds, so the first pauses are short.
func Until(ctx context.Context, done func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(2*pause, longestPoll) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
