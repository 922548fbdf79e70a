package recovery

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
)

const (
	// maxQueued is how many coupons may wait for repair. Further ones are dropped,
	// and come again with the next claim or scan.
	maxQueued = 4096
	// queueWorkers is how many coupons are repaired at once from the queue.
	queueWorkers = 32
	// repairGap is the least time between two repairs of one coupon from the queue.
	repairGap = 50 * time.Millisecond
	// These are added after a repair that failed, and after one that lost to another
	// instance. The second is long and has jitter, so that one of them can finish.
	failurePause   = 4 * repairGap
	contestedPause = 10 * repairGap
)

// Enqueue asks for a coupon's gate to be repaired soon. It does not block.
func (r *Reconciler) Enqueue(id int64) {
	r.writeTurns.promote(id)
	r.shortWriteTurns.promote(id)
	r.reloadTurns.promote(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queued[id] {
		return
	}
	select {
	case r.queue <- id:
		r.queued[id] = true
	default:
	}
}

func (r *Reconciler) work(ctx context.Context) {
	for {
		select {
		case id := <-r.queue:
			if _, moved := r.visit(ctx, id); moved {
				r.ScanNow() // the other gates of its old home are closed too
			}
			_ = pace.Sleep(ctx, repairGap)
			r.mu.Lock()
			delete(r.queued, id)
			r.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

// visit reconciles one coupon, and pauses after a failure. It reports whether it recovered a
// gate that had been open before, and whether that has moved to a new home.
func (r *Reconciler) visit(ctx context.Context, id int64) (recovered, moved bool) {
	c := r.cfg.Member.Get(id)
	if c == nil {
		return false, false
	}
	began := time.Now()
	_, err := r.Reconcile(ctx, c)
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, store.ErrMoved) || errors.Is(err, gate.ErrClosed):
		r.throttled.Warn("the repair of a gate was overtaken, and will be tried again", "coupon", id, "error", err)
		_ = pace.Sleep(ctx, contestedPause+rand.N(contestedPause))
	default:
		r.throttled.Warn("could not repair a gate, and will try again", "coupon", id, "error", err)
		_ = pace.Sleep(ctx, failurePause)
	}
	last := r.lastRecovery(id)
	recovered = last.time.After(began) && last.epoch > 1
	return recovered, recovered && last.home != c.Home
}
