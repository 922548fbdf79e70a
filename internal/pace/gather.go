package pace

import (
	"context"
	"time"
)

// Gatherer takes batches from a channel. It waits a little for a batch to fill,
// because a few large calls cost a server far less than many small ones.
//
// One goroutine at a time may call [Gatherer.Next].
type Gatherer[T any] struct {
	From <-chan T
	Size func(T) int
	// Limit is the size at which a batch is full. Its last item may take it over.
	Limit int
	// Linger is how long a batch waits for more, from its first item.
	Linger time.Duration
	// Hurry, if set, is asked after each item, with the batch's size so far. Once it
	// says yes, the batch takes only what is already waiting.
	Hurry func(last T, size int) bool
	// Wake, if set, has the same effect from outside. It is read only once a batch has begun.
	Wake <-chan struct{}
}

// Next waits for an item, and returns it with those that follow it. If ctx ends
// first, it returns what it has, with the cause.
func (g *Gatherer[T]) Next(ctx context.Context) (batch []T, _ error) {
	var lingered <-chan time.Time
	var woken <-chan struct{}
	size, waiting := 0, true
	for size < g.Limit && (waiting || len(g.From) > 0) {
		select {
		case item := <-g.From:
			if batch == nil {
				lingered, woken = time.After(g.Linger), g.Wake
			}
			batch = append(batch, item)
			size += g.Size(item)
			if g.Hurry != nil && g.Hurry(item, size) {
				waiting = false
			}
		case <-lingered:
			waiting = false
		case <-woken:
			waiting = false
		case <-ctx.Done():
			return batch, context.Cause(ctx)
		}
	}
	return batch, nil
}
