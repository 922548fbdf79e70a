package writer

import (
	"context"
	"math"
	"slices"
	"sync"

	"coupond/internal/pace"
	"coupond/issuance"
	"coupond/queue"
)

const (
	// maxCopies is the most that an instance keeps at once.
	maxCopies = 200_000
	// copyDelay gives the queue that has a win the time to write it first.
	copyDelay = issuance.WriteLinger * 3 / 2
	// neverFenced has the store look for a row before it inserts one, as for all that is
	// read back from Redis, and yet take it in any epoch, as it would from a queue.
	neverFenced = math.MaxInt64
)

// Copies keeps the pending issuances that an instance has shown to users who asked
// again, or opened their wallet. Nearly all are in some queue too, but not one whose
// first reply was lost.
type Copies struct {
	// lanes keep a locked coupon's copies from holding up the others.
	lanes *queue.Lanes

	mu sync.Mutex
	// kept has the copies that may still lack a row, and recent those of them that Run has not taken.
	kept   map[issuance.Issuance]bool
	recent []queue.Item
}

// NewCopies returns an empty set, whose Run the caller starts.
func NewCopies(w *Writer) *Copies {
	return &Copies{lanes: queue.NewLanes(copyWriter{w}), kept: map[issuance.Issuance]bool{}}
}

// copyWriter confirms nothing, since a copy is only a part of its ledger entry.
type copyWriter struct{ *Writer }

func (w copyWriter) Write(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
	written, err := w.commit(ctx, entries, giveUpOnLock)
	return written.Results, err
}

// Keep implements [issuance.Config.KeepCopies].
func (c *Copies) Keep(coupon *issuance.Coupon, epoch int64, holders []issuance.Issuance, done func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.kept)+len(holders) > maxCopies {
		done()
		return false
	}
	unwritten := 0
	for _, held := range holders {
		if c.kept[held] {
			continue // an earlier call is in flight for it
		}
		c.kept[held] = true
		unwritten++
		entry := issuance.EntryOf(held, coupon.UID, epoch)
		entry.Fence = neverFenced
		c.recent = append(c.recent, queue.Item{Entry: entry, Done: func(bool) {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.kept, held)
			if unwritten--; unwritten == 0 {
				done()
			}
		}})
	}
	if unwritten == 0 {
		done()
	}
	return true
}

// Run gives each copy its row, unless it has one by then, until ctx ends.
func (c *Copies) Run(ctx context.Context) error {
	defer c.lanes.Wait()
	for {
		due := c.takeRecent()
		if pace.Sleep(ctx, copyDelay) != nil {
			return nil
		}
		for batch := range slices.Chunk(due, issuance.WriteRows) {
			if c.lanes.Write(ctx, batch) != nil {
				return nil // only because ctx has ended
			}
		}
	}
}

func (c *Copies) takeRecent() []queue.Item {
	c.mu.Lock()
	defer c.mu.Unlock()
	recent := c.recent
	c.recent = nil
	return recent
}
