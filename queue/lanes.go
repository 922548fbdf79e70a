package queue

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"coupond/internal/pace"
	"coupond/issuance"
)

// Lanes gives a queue's batches to the writer, so that a coupon whose rows are locked
// delays no other. When a batch meets a lock, each of its coupons is set aside in a
// lane with a goroutine of its own. A lane closes as soon as one write gets through,
// which leaves only the lanes of the coupons that are locked.
type Lanes struct {
	writer  issuance.Writer
	running sync.WaitGroup
	// setAside counts the issuances that have entered a lane and are not written yet.
	setAside atomic.Int64

	mu       sync.Mutex
	byCoupon map[int64][]Item
}

// NewLanes returns lanes that end in w.
func NewLanes(w issuance.Writer) *Lanes {
	return &Lanes{writer: w, byCoupon: map[int64][]Item{}}
}

// Write writes a batch, but for the items that it sets aside. Those are done later,
// unless ctx ends first. It may be called concurrently, and fails as the writer does.
func (l *Lanes) Write(ctx context.Context, batch []Item) error {
	batch = l.divert(batch)
	if len(batch) == 0 {
		return nil
	}
	results, err := l.writer.Write(ctx, entriesOf(batch))
	if errors.Is(err, issuance.ErrLocked) {
		l.open(ctx, batch)
		return nil
	}
	if err != nil {
		return err
	}
	finish(batch, results)
	return nil
}

// SetAside returns how many issuances wait in lanes.
func (l *Lanes) SetAside() int { return int(l.setAside.Load()) }

// Has reports whether a coupon has a lane.
func (l *Lanes) Has(couponID int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byCoupon[couponID] != nil
}

// Wait waits for the lanes' goroutines, after the last Write.
func (l *Lanes) Wait() { l.running.Wait() }

// divert adds to the open lanes what belongs there, and returns the other items.
func (l *Lanes) divert(batch []Item) []Item {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.byCoupon) == 0 {
		return batch
	}
	var rest []Item
	for _, item := range batch {
		if l.byCoupon[item.Entry.CouponID] != nil {
			l.addLocked(item)
		} else {
			rest = append(rest, item)
		}
	}
	return rest
}

// open sets a whole batch aside.
func (l *Lanes) open(ctx context.Context, batch []Item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, item := range batch {
		if l.byCoupon[item.Entry.CouponID] == nil {
			l.running.Go(func() { l.drain(ctx, item) })
		}
		l.addLocked(item)
	}
}

func (l *Lanes) addLocked(item Item) {
	id := item.Entry.CouponID
	l.byCoupon[id] = append(l.byCoupon[id], item)
	l.setAside.Add(int64(item.Size()))
}

// drain writes a lane. It tries its first item alone, since each try that meets the
// lock is rolled back.
func (l *Lanes) drain(ctx context.Context, first Item) {
	if l.insist(ctx, []Item{first}) != nil {
		return
	}
	l.mu.Lock()
	rest := l.byCoupon[first.Entry.CouponID][1:]
	delete(l.byCoupon, first.Entry.CouponID)
	l.mu.Unlock()

	for len(rest) > 0 {
		n := 0
		for rows := 0; n < len(rest) && rows < issuance.WriteRows; n++ {
			rows += rest[n].Size()
		}
		if l.insist(ctx, rest[:n]) != nil {
			return
		}
		rest = rest[n:]
	}
}

// insist writes items that were set aside. It fails only when ctx ends.
func (l *Lanes) insist(ctx context.Context, items []Item) error {
	write := func() ([]issuance.WriteResult, error) { return l.writer.Write(ctx, entriesOf(items)) }
	results, err := pace.Retry(ctx, write, func(error) bool { return true })
	if err != nil {
		return err
	}
	for _, item := range items {
		l.setAside.Add(-int64(item.Size()))
	}
	finish(items, results)
	return nil
}

func entriesOf(items []Item) []*issuance.Entry {
	entries := make([]*issuance.Entry, len(items))
	for i, item := range items {
		entries[i] = item.Entry
	}
	return entries
}

func finish(items []Item, results []issuance.WriteResult) {
	for i, item := range items {
		item.Done(results[i] == issuance.Stored)
	}
}
