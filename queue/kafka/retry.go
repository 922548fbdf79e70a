package kafka

import (
	"context"
	"log/slog"

	"coupond/internal/pace"
)

// keepRunning starts run again whenever it fails, until ctx ends. Run calls healthy
// when it has got something done, which makes the next pause short again.
func keepRunning(ctx context.Context, warn func(error), run func(ctx context.Context, healthy func()) error) {
	pauses := pace.Backoff()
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

// warner returns a function that logs the errors of an outage, but not all of them.
func warner(log *slog.Logger, cfg Config, text string) func(error) {
	throttled := pace.Throttle(log)
	return func(err error) { throttled.Warn(text, "topic", cfg.Topic, "error", cfg.explain(err)) }
}
