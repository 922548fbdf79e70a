package writer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"coupond/internal/gate"
	"coupond/issuance"
)

// Sweeper writes the ledger entries that no queue is carrying, such as those of an
// instance that was killed. It knows them by the head of their ledger standing
// still while the store is well. In a mere backlog the head moves, so in a healthy
// run it writes nothing.
type Sweeper struct {
	writer *Writer
	// storeWellFor says how long this instance has had the store without a break.
	storeWellFor func() time.Duration
	surveys      chan []gate.Backlog
	// firstSeen has, by coupon, the backlog as it was when its present head appeared.
	firstSeen map[int64]gate.Info
}

// NewSweeper returns a sweeper, whose Run the caller starts.
func NewSweeper(w *Writer, storeWellFor func() time.Duration) *Sweeper {
	return &Sweeper{writer: w, storeWellFor: storeWellFor, surveys: make(chan []gate.Backlog)}
}

// Offer shows the sweeper the backlogs as they are now. It does not block: a sweeper
// that is busy takes the next offer.
func (s *Sweeper) Offer(backlogs []gate.Backlog) {
	select {
	case s.surveys <- backlogs:
	default:
	}
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) error {
	for {
		select {
		case backlogs := <-s.surveys:
			for _, b := range s.stalled(backlogs) {
				s.sweep(ctx, b)
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// stalled returns the backlogs whose head has stood still for long enough, as they
// were when it stopped. What was won since is left to the queues.
func (s *Sweeper) stalled(backlogs []gate.Backlog) (stalled []gate.Backlog) {
	earlier := s.firstSeen
	s.firstSeen = make(map[int64]gate.Info, len(backlogs))
	for _, b := range backlogs {
		first, ok := earlier[b.Coupon.ID]
		if !ok || first.Epoch != b.Epoch || first.OldestSerial != b.OldestSerial {
			first = b.Info
		}
		s.firstSeen[b.Coupon.ID] = first
		if b.Now.Sub(first.Now) >= issuance.SweepAfter {
			stalled = append(stalled, gate.Backlog{Coupon: b.Coupon, Info: first})
		}
	}
	if len(stalled) == 0 || s.storeWellFor() < issuance.SweepAfter {
		return nil
	}
	// Queues work oldest first. While the oldest entry of all keeps changing, a quiet
	// coupon's head is only waiting its turn.
	if oldestAt(backlogs) < oldestAt(stalled) {
		return nil
	}
	return stalled
}

func oldestAt(backlogs []gate.Backlog) issuance.Instant {
	return slices.MinFunc(backlogs, func(a, b gate.Backlog) int { return cmp.Compare(a.OldestAt, b.OldestAt) }).OldestAt
}

func (s *Sweeper) sweep(ctx context.Context, b gate.Backlog) {
	w := s.writer
	added, err := w.WriteLedger(ctx, b.Coupon, b.Serial)
	if added > 0 {
		w.observer.ObserveSweep(added)
		w.log.Warn("swept issuances that were left in the ledger", "coupon", b.Coupon.ID, "issuances", added)
	}
	// A closed gate's ledger is written by its recovery.
	if err != nil && !errors.Is(err, gate.ErrClosed) && ctx.Err() == nil {
		w.throttled.Warn("the sweep did not finish", "coupon", b.Coupon.ID, "error", err)
	}
}
