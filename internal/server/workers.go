package server

import (
	"context"
	"slices"
	"time"

	"coupond/internal/pace"
)

// workers owns a process's long-lived goroutines, and stops them last to first.
type workers struct {
	// failed gets the first error of any of them.
	failed chan error
	stops  []func()
}

func newWorkers() *workers { return &workers{failed: make(chan error, 1)} }

func (c *workers) start(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := run(ctx); err != nil {
			select {
			case c.failed <- err:
			default:
			}
		}
	}()
	c.stops = append(c.stops, func() {
		cancel()
		<-ended
	})
}

// wait returns when ctx ends, or with the error of a goroutine that failed.
func (c *workers) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-c.failed:
		return err
	}
}

func (c *workers) stop() {
	for _, stop := range slices.Backward(c.stops) {
		stop()
	}
}

// every returns a goroutine's body that does a job now and then after each pause.
func every(pause time.Duration, job func(context.Context)) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			job(ctx)
			if pace.Sleep(ctx, pause) != nil {
				return nil
			}
		}
	}
}
