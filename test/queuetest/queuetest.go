// Package queuetest is the conformance suite of [issuance.Queue]. Every backend
// passes it.
package queuetest

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

const (
	patience = time.Minute
	tick     = 5 * time.Millisecond
)

// Backend makes a fresh queue that ends in w. The suite runs the queue; whatever
// else it needs, such as a consumer, the backend runs until the test ends.
type Backend func(t *testing.T, capacity int, w issuance.Writer) issuance.Queue

// Run checks a backend against the contract.
func Run(t *testing.T, backend Backend) {
	t.Run("delivers every entry whole, from many goroutines", func(t *testing.T) {
		const senders, each = 8, 100
		r := newRig(t, backend, senders*each*issuance.MaxBatch)
		r.store.resume()
		var wg sync.WaitGroup
		for coupon := range int64(senders) {
			wg.Go(func() {
				for n := range each {
					r.put(entry(coupon+1, int64(n)*issuance.MaxBatch+1, 1+n*n%issuance.MaxBatch))
				}
			})
		}
		wg.Wait()
		r.requireDelivered()
	})

	t.Run("takes its full capacity without blocking while the store is down, and batches the backlog", func(t *testing.T) {
		const capacity = 5000
		r := newRig(t, backend, capacity)
		var accepted atomic.Bool
		go func() {
			for serial := range int64(capacity) {
				r.put(entry(1, serial+1, 1))
			}
			accepted.Store(true)
		}()
		require.Eventually(t, accepted.Load, patience, tick)
		r.store.resume()
		r.requireDelivered()
		assert.Less(t, r.store.writes.Load(), int64(capacity/10), "writes for %d entries", capacity)
	})

	t.Run("keeps the size of a write bounded", func(t *testing.T) {
		const entries = 200
		r := newRig(t, backend, entries*issuance.MaxBatch)
		for n := range int64(entries) {
			r.put(entry(1, n*issuance.MaxBatch+1, issuance.MaxBatch))
		}
		r.store.resume()
		r.requireDelivered()
		assert.LessOrEqual(t, r.store.largestWrite(), issuance.WriteRows+issuance.MaxBatch)
	})

	t.Run("goes on past a parked entry, which it never calls stored", func(t *testing.T) {
		r := newRig(t, backend, 10)
		r.store.resume()
		r.put(entry(parkedCoupon, 1, 2))
		r.put(entry(1, 1, 2))
		r.requireDelivered()
	})

	t.Run("stops when asked although the store is down", func(t *testing.T) {
		r := newRig(t, backend, 10)
		r.put(entry(1, 1, 1))
		require.Eventually(t, func() bool { return r.store.writes.Load() > 0 }, patience, tick)
		r.stop()
		assert.Zero(t, r.falselyStored.Load())
	})
}

// entry has user IDs of the kinds that an encoding is likely to damage.
func entry(coupon, first int64, size int) *issuance.Entry {
	e := &issuance.Entry{
		CouponID: coupon, CouponUID: fmt.Sprintf("%016x", coupon), Epoch: 3, FirstSerial: first,
		IssuedAt: 1_799_110_800_407, ExpiresAt: issuance.Instant(first % 2 * 1_799_715_600_407),
	}
	kinds := []string{"u-%d", "007%d", `김민준 "%d" \ <&>`, "=1+%d,🎟"}
	for i := range size {
		e.Users = append(e.Users, fmt.Sprintf(kinds[i%len(kinds)], first+int64(i)))
	}
	return e
}

// rig is a running queue in front of a recording store.
type rig struct {
	t     *testing.T
	queue issuance.Queue
	store *recorder
	stop  func()

	mu            sync.Mutex
	sent          map[name]issuance.Entry
	dones         map[name]int
	falselyStored atomic.Int64
}

func newRig(t *testing.T, backend Backend, capacity int) *rig {
	r := &rig{t: t, store: newRecorder(), sent: map[name]issuance.Entry{}, dones: map[name]int{}}
	r.queue = backend(t, capacity, r.store)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- r.queue.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		select {
		case err := <-ended:
			assert.NoError(t, err)
		case <-time.After(patience):
			t.Error("Run did not return")
		}
	})
	t.Cleanup(r.stop)
	return r
}

func (r *rig) put(e *issuance.Entry) {
	r.mu.Lock()
	r.sent[nameOf(e)] = *e
	r.mu.Unlock()
	r.queue.Put(e, func(stored bool) {
		if stored && (e.CouponID == parkedCoupon || !r.store.has(nameOf(e))) {
			r.falselyStored.Add(1)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.dones[nameOf(e)]++
	})
}

func (r *rig) requireDelivered() {
	require.Eventually(r.t, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.dones) == len(r.sent) && len(r.store.snapshot()) == len(r.sent)
	}, patience, tick)
	r.stop()
	require.Equal(r.t, r.sent, r.store.snapshot())
	require.Zero(r.t, r.falselyStored.Load(), "entries called stored without their rows")
	for entry, calls := range r.dones {
		require.Equal(r.t, 1, calls, "calls of done for %v", entry)
	}
}
