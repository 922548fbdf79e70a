package server

import (
	"context"
	"slices"
)

// workers owns a process's long-lived goroutines, and stops them last to first.
type workers struct {
	// failed gets the first error of any of them.
	failed chan error
	stops  []func()
}

func newWorkers() *workers { return &workers{failed: make(chan error, 1)} }

func (w *workers) start(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := run(ctx); err != nil {
			select {
			case w.failed <- err:
			default:
			}
		}
	}()
	w.stops = append(w.stops, func() {
		cancel()
		<-ended
	})
}

// wait returns when ctx ends, or with the error of a goroutine that failed.
func (w *workers) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-w.failed:
		return err
	}
}

// stop ends each goroutine, and waits for it before it ends the one started earlier.
func (w *workers) stop() {
	for _, stop := range slices.Backward(w.stops) {
		stop()
	}
}
