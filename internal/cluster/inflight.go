package cluster

import (
	"sync"
	"time"

	"coupond/internal/store"
	"coupond/issuance"
)

// inFlight counts the gate calls that are not done yet.
type inFlight struct {
	mu    sync.Mutex
	seen  int64
	calls map[callKey]int
	// overtaken has the calls whose coupon has changed since they began. A recovery changes
	// its coupon first, so it waits for no others, such as those of a coupon that is locked.
	overtaken map[callKey]bool
}

// callKey is a call's coupon, and the revision that the instance had seen when it began.
type callKey struct{ couponID, revision int64 }

// Begin tracks one gate call, for a coupon that has been looked up.
func (m *Member) Begin(couponID int64) issuance.InFlight {
	key := m.inFlight.begin(couponID)
	mayWin := m.lease.isHeld()
	// The coupon is read last. An earlier copy could lack a recovery that the revision
	// or the lease already reflects, and the call would go on in the old epoch.
	call := issuance.InFlight{Coupon: m.Get(couponID), Revision: key.revision, MayWin: mayWin}
	if call.Coupon == nil {
		call.Coupon = &issuance.Coupon{ID: couponID, Freed: true} // it is in the archive
	}
	if m.Hold().Stands() {
		call.MayWin = false
		call.OnHold = m.IsFresh(time.Now()) // or else it may have been lifted
	}
	call.Done = func() {
		if settled := m.inFlight.end(key); settled {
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

func (f *inFlight) begin(couponID int64) callKey {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := callKey{couponID, f.seen}
	f.calls[key]++
	return key
}

// end reports whether the call was the last of some that were overtaken.
func (f *inFlight) end(key callKey) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[key]--
	if f.calls[key] > 0 {
		return false
	}
	wasOvertaken := f.overtaken[key]
	delete(f.calls, key)
	delete(f.overtaken, key)
	return wasOvertaken
}

// overtake is told of changed coupons once they are in the cache, where later calls find them.
func (f *inFlight) overtake(changed []store.Coupon) {
	isChanged := make(map[int64]bool, len(changed))
	for _, c := range changed {
		isChanged[c.ID] = true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for key := range f.calls {
		if isChanged[key.couponID] {
			f.overtaken[key] = true
		}
	}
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
	for key := range f.overtaken {
		settled = min(settled, key.revision)
	}
	return f.seen, settled
}
