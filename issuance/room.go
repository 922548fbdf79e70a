package issuance

import (
	"slices"
	"sync"
	"time"
)

// room is the queue's slots. A gate call borrows one for each of its claims before it
// is known which will win, and gives back those of the others.
//
// A call that finds too few waits for the borrowed ones to come back, in order of
// arrival. So only wins fill the queue, and claims that cannot win keep nobody out.
type room struct {
	mu sync.Mutex
	// Each slot is free, lent to a gate call, or taken by a win in the queue.
	free, lent, taken int
	waiting           []*borrower
}

type borrower struct {
	wanted, extra int
	got           chan int
}

// borrow returns as many of the wanted slots as it can get within [SlotWait]. It may
// overdraw the free ones by extra.
func (r *room) borrow(wanted, extra int) int {
	r.mu.Lock()
	if len(r.waiting) == 0 && r.canServe(wanted, extra) {
		defer r.mu.Unlock()
		return r.lend(wanted, extra)
	}
	b := &borrower{wanted: wanted, extra: extra, got: make(chan int, 1)}
	r.waiting = append(r.waiting, b)
	r.mu.Unlock()

	impatient := time.AfterFunc(SlotWait, func() { r.serveNow(b) })
	defer impatient.Stop()
	return <-b.got
}

// keep ends a loan: the winners keep their slots, and the rest are free again.
func (r *room) keep(borrowed, won int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lent -= borrowed
	r.taken += won
	r.free += borrowed - won
	r.serveWaiting()
}

// release frees the slots of wins that have left the queue.
func (r *room) release(won int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taken -= won
	r.free += won
	r.serveWaiting()
}

func (r *room) inUse() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lent + r.taken
}

// canServe reports whether a call would gain nothing by waiting for other calls.
func (r *room) canServe(wanted, extra int) bool { return r.free+extra >= wanted || r.lent == 0 }

func (r *room) lend(wanted, extra int) int {
	got := min(wanted, max(r.free+extra, 0))
	r.free -= got
	r.lent += got
	return got
}

func (r *room) serveWaiting() {
	for len(r.waiting) > 0 && r.canServe(r.waiting[0].wanted, r.waiting[0].extra) {
		first := r.waiting[0]
		r.waiting = r.waiting[1:]
		first.got <- r.lend(first.wanted, first.extra)
	}
}

// serveNow gives a borrower what is free, unless it has been served already.
func (r *room) serveNow(b *borrower) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.waiting, b); i >= 0 {
		r.waiting = slices.Delete(r.waiting, i, i+1)
		b.got <- r.lend(b.wanted, b.extra)
		r.serveWaiting()
	}
}
