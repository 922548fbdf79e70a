package testbed

import (
	"context"
	"fmt"
	"time"
)

const (
	// awaitTimeout allows for a JVM or a crash recovery on a crowded machine.
	awaitTimeout = 3 * time.Minute
	probeTimeout = 5 * time.Second
	pollInterval = 20 * time.Millisecond
)

// Await polls probe until it returns nil, for at most three minutes.
func Await(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()
	for {
		probeCtx, cancelProbe := context.WithTimeout(ctx, probeTimeout)
		err := probe(probeCtx)
		cancelProbe()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last check: %w)", context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}
