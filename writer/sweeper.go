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
// instance that was killed. It sweeps a ledger whose head, its oldest entry, has not
// changed for [issuance.SweepAfter] although the store was up. A queue that is merely
// behind keeps removing the head, so in a healthy run the sweeper writes nothing.
type Sweeper struct {
	writer *Writer
	// storeUpFor says how long this instance has had the store without a break.
	storeUpFor func() time.Duration
	offers     chan []gate.Backlog
	// firstSeen has, by coupon, the backlog as it was when its present head appeared.
	firstSeen map[int64]gate.Info
}

// NewSweeper returns a sweeper, whose Run the caller starts.
func NewSweeper(w *Writer, storeUpFor func() time.Duration) *Sweeper {
	return &Sweeper{writer: w, storeUpFor: storeUpFor, offers: make(chan []gate.Backlog)}
}

// Offer shows the sweeper the backlogs as they are now. It does not block: a sweeper
// that is busy takes the next offer.
func (s *Sweeper) Offer(backlogs []gate.Backlog) {
	select {
	case s.offers <- backlogs:
	default:
	}
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) error {
	for {
		select {
		case backlogs := <-s.offers:
			for _, b := range s.trackStalled(backlogs) {
				s.sweep(ctx, b)
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// trackStalled notes each head, and returns the backlogs that have stalled, as they
// were when their head stopped. What was won since is left to the queues.
func (s *Sweeper) trackStalled(backlogs []gate.Backlog) (stalled []gate.Backlog) {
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
	if len(stalled) == 0 || s.storeUpFor() < issuance.SweepAfter {
		return nil
	}
	// Queues write oldest first. If a ledger that is still moving has an older entry,
	// they have just not reached the stalled ones yet.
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
	written, err := w.writeLedger(ctx, b.Coupon, b.Serial, ownEpoch, giveUpOnLock)
	if added := written.added; added > 0 {
		w.observer.ObserveSweep(added)
		w.log.Warn("swept issuances that were left in the ledger", "coupon", b.Coupon.ID, "issuances", added)
	}
	// A closed gate's ledger is written by its recovery.
	if err != nil && !errors.Is(err, gate.ErrClosed) && ctx.Err() == nil {
		w.throttled.Warn("the sweep did not finish", "coupon", b.Coupon.ID, "error", err)
	}
}
