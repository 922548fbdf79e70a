package queuetest

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"coupond/issuance"
)

// parkedCoupon is the coupon whose entries the recorder parks.
const parkedCoupon = 999

type name struct{ coupon, firstSerial int64 }

func nameOf(e *issuance.Entry) name { return name{e.CouponID, e.FirstSerial} }

// recorder is an [issuance.Writer] whose store is down until resume is called.
type recorder struct {
	up     chan struct{}
	writes atomic.Int64

	mu      sync.Mutex
	written map[name]issuance.Entry
	largest int
}

func newRecorder() *recorder {
	return &recorder{up: make(chan struct{}), written: map[name]issuance.Entry{}}
}

func (r *recorder) resume() { close(r.up) }

func (r *recorder) Write(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
	r.writes.Add(1)
	select {
	case <-r.up:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	results, rows := make([]issuance.WriteResult, len(entries)), 0
	for i, e := range entries {
		r.written[nameOf(e)] = *e
		rows += len(e.Users)
		if e.CouponID == parkedCoupon {
			results[i] = issuance.Parked
		}
	}
	r.largest = max(r.largest, rows)
	return results, nil
}

func (r *recorder) has(entry name) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, ok := r.written[entry]
	return ok
}

func (r *recorder) snapshot() map[name]issuance.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.written)
}

func (r *recorder) largestWrite() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.largest
}
