package writer

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	// maxCopies is the most that an instance keeps at once.
	maxCopies = 200_000
	// copyDelay gives the queue that has a win the time to write it first.
	copyDelay = 2 * issuance.WriteLinger
	// neverFenced has the store look for a row before it inserts one, as for all that is
	// read back from Redis, and yet take it in any epoch, as it would from a queue.
	neverFenced = math.MaxInt64
)

// Copies keeps the pending issuances that an instance has shown to users who asked
// again. Nearly all are in some queue too, but not one whose first reply was lost.
type Copies struct {
	writer *Writer

	mu   sync.Mutex
	kept map[issuance.Issuance]*issuance.Entry
	// dones are called once all that was kept before them has rows.
	dones []func()
}

// NewCopies returns an empty set, whose Run the caller starts.
func NewCopies(w *Writer) *Copies {
	return &Copies{writer: w, kept: map[issuance.Issuance]*issuance.Entry{}}
}

// Keep implements [issuance.Config.KeepCopies].
func (c *Copies) Keep(coupon *issuance.Coupon, epoch int64, holders []issuance.Issuance, done func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.kept)
	hasRoom := before+len(holders) <= maxCopies
	if hasRoom {
		for i, e := range entriesOf(holders, coupon, epoch, neverFenced) {
			c.kept[holders[i]] = e
		}
	}
	if len(c.kept) > before {
		c.dones = append(c.dones, done)
	} else {
		done() // an earlier call is in flight for them
	}
	return hasRoom
}

// Run gives each copy its row, unless it has one by then, until ctx ends.
func (c *Copies) Run(ctx context.Context) error {
	for {
		due, dones := c.take()
		if pace.Sleep(ctx, copyDelay) != nil {
			return nil
		}
		for batch := range slices.Chunk(slices.Collect(maps.Values(due)), issuance.WriteRows) {
			if _, err := c.writer.commit(ctx, batch, waitForLock); err != nil {
				return nil // only because ctx has ended
			}
		}
		for _, done := range dones {
			done()
		}
	}
}

func (c *Copies) take() (map[issuance.Issuance]*issuance.Entry, []func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept, dones := c.kept, c.dones
	c.kept, c.dones = map[issuance.Issuance]*issuance.Entry{}, nil
	return kept, dones
}
