// Package queue holds the in-process backends of [issuance.Queue]: "channel" is
// a [Channel] with one writer goroutine, and "pool" is one with several.
package queue

import (
	"context"
	"sync"
	"time"

	"coupond/internal/pace"
	"coupond/issuance"
)

// Item is an entry in a queue, with the function to call when the queue is done with it.
type Item struct {
	Entry *issuance.Entry
	Done  func(stored bool)
}

// Size returns how many issuances the item has.
func (i Item) Size() int { return i.Entry.Size() }

// Channel carries entries to a writer through a bounded channel.
type Channel struct {
	items             chan Item
	hurried           chan struct{}
	lanes             *Lanes
	capacity, writers int

	// gathering lets one goroutine fill its batch at a time, so that a pool does
	// not cut one good batch into several small ones.
	gathering sync.Mutex
	batches   pace.Gatherer[Item]
}

// NewChannel returns a queue for capacity issuances, with the given number of
// writer goroutines. A batch that is not full waits up to linger for more.
func NewChannel(capacity, writers int, linger time.Duration, w issuance.Writer) *Channel {
	// The channel has room for the extra slots too.
	c := &Channel{
		items: make(chan Item, 2*capacity), hurried: make(chan struct{}, 1), lanes: NewLanes(w), capacity: capacity, writers: writers,
	}
	c.batches = pace.Gatherer[Item]{
		From: c.items, Size: Item.Size, Limit: issuance.WriteRows, Linger: linger, Wake: c.hurried,
		// Lingering must neither hold up an answer nor be what fills a small queue.
		Hurry: func(last Item, rows int) bool { return last.Entry.Awaited || rows >= capacity/8 },
	}
	return c
}

// Put implements [issuance.Queue]. An entry has at least one issuance, so the
// channel has room.
func (c *Channel) Put(entry *issuance.Entry, done func(stored bool)) {
	c.items <- Item{entry, done}
}

// Hurry has what is in the queue written without lingering, for a request that waits for a row.
func (c *Channel) Hurry() {
	select {
	case c.hurried <- struct{}{}:
	default:
	}
}

// ExtraSlots returns how far a coupon's wins may take the queue over its capacity.
// Wins that wait for a lock count against the locked coupons only, so that they
// cannot fill the queue for the others. The queue holds twice its capacity at most.
func (c *Channel) ExtraSlots(couponID int64) int {
	setAside := c.lanes.SetAside()
	if setAside == 0 || c.lanes.Has(couponID) {
		return 0
	}
	return min(setAside, c.capacity)
}

// Run implements [issuance.Queue].
func (c *Channel) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	for range c.writers {
		wg.Go(func() {
			for ctx.Err() == nil {
				c.writeBatch(ctx)
			}
		})
	}
	wg.Wait()
	c.lanes.Wait()
	return nil
}

// writeBatch fails only when ctx ends, and then leaves its batch to the ledger.
func (c *Channel) writeBatch(ctx context.Context) {
	c.gathering.Lock()
	batch, err := c.batches.Next(ctx)
	c.gathering.Unlock()
	if err == nil {
		_ = c.lanes.Write(ctx, batch)
	}
}
