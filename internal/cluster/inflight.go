package cluster

import (
	"sync"
	"time"

	"coupond/issuance"
)

// inFlight counts the gate calls that are not done yet, by the revision that the
// instance had seen when each began.
type inFlight struct {
	mu    sync.Mutex
	seen  int64
	calls map[int64]int
}

// Begin tracks one gate call, for a coupon that has been looked up.
func (m *Member) Begin(couponID int64) issuance.InFlight {
	revision := m.inFlight.begin()
	mayWin := m.lease.isHeld()
	// The coupon is read last. An earlier copy could lack a recovery that the revision
	// or the lease already reflects, and the call would go on in the old epoch.
	call := issuance.InFlight{Coupon: m.Get(couponID), Revision: revision, MayWin: mayWin}
	if call.Coupon == nil {
		call.Coupon = &issuance.Coupon{ID: couponID, Freed: true} // it is in the archive
	}
	if m.Hold().Stands() {
		call.MayWin = false
		call.OnHold = m.IsFresh(time.Now()) // or else it may have been lifted
	}
	call.Done = func() {
		if settled := m.inFlight.end(revision); settled {
			m.wake() // a recovery may be waiting to hear of it
		}
	}
	return call
}

// Drained reports whether no gate call is in flight, so that every win which this instance
// has shown is in the store or in Kafka.
func (m *Member) Drained() bool {
	m.inFlight.mu.Lock()
	defer m.inFlight.mu.Unlock()
	return len(m.inFlight.calls) == 0
}

func (f *inFlight) begin() (revision int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[f.seen]++
	return f.seen
}

// end reports whether the call was the last one of an older revision.
func (f *inFlight) end(revision int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[revision]--
	if f.calls[revision] > 0 {
		return false
	}
	delete(f.calls, revision)
	return revision < f.seen
}

func (f *inFlight) see(revision int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen = revision
}

func (f *inFlight) progress() (seen, settled int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	settled = f.seen
	for revision := range f.calls {
		settled = min(settled, revision)
	}
	return f.seen, settled
}
