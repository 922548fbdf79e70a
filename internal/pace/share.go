package pace

import (
	"context"
	"math"
	"slices"
	"time"
)

// Shared is a [Coalescer] for a read whose result is the same for every caller. They must
// not alter it.
type Shared[Out any] struct {
	calls *Coalescer[struct{}, struct{}, Out]
}

// Share returns a shared read, which is given up on after timeout.
func Share[Out any](timeout time.Duration, read func(context.Context) (Out, error)) Shared[Out] {
	return Shared[Out]{NewCoalescer(math.MaxInt, timeout, func(ctx context.Context, _ struct{}, callers []struct{}) ([]Out, error) {
		out, err := read(ctx)
		return slices.Repeat([]Out{out}, len(callers)), err
	})}
}

// Read returns the result of a read that begins after this call does.
func (s Shared[Out]) Read(ctx context.Context) (Out, error) {
	return s.calls.Read(ctx, struct{}{}, struct{}{})
}
