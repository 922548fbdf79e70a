package pace

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// The pause after a failure grows from firstPause to longestPause. It has jitter,
// so that instances which failed together do not come back together.
const (
	firstPause   = 20 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

// Backoff returns the pauses between tries, for a loop that [Retry] does not fit.
func Backoff() backoff.BackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	pauses.Reset()
	return pauses
}

// Retry calls try until it succeeds, or fails with an error that again says is not
// worth another try. If ctx ends first, it returns the last try's result, whose
// error says more than the context's.
func Retry[T any](ctx context.Context, try func() (T, error), again func(error) bool) (T, error) {
	for pauses := Backoff(); ; {
		result, err := try()
		if err == nil || ctx.Err() != nil || !again(err) {
			return result, err
		}
		if Sleep(ctx, pauses.NextBackOff()) != nil {
			return result, err
		}
	}
}
