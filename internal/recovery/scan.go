package recovery

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
)

const (
	// maxQueued is how many coupons may wait for repair. Further ones are dropped,
	// and come again with the next claim or scan.
	maxQueued = 4096
	// How many coupons are repaired at once from the queue, and by the scan.
	queueWorkers = 32
	scanWorkers  = 8
	// repairGap is the least time between two repairs of one coupon from the queue.
	repairGap = 50 * time.Millisecond
	// These are added after a repair that failed, and after one that lost to another
	// instance. The second is long and has jitter, so that one of them can finish.
	failurePause   = 4 * repairGap
	contestedPause = 10 * repairGap
	// The scan looks at scanBatch coupons and then rests.
	scanBatch = 64
	scanRest  = time.Second
)

// Enqueue asks for a coupon's gate to be repaired soon. It does not block.
func (r *Reconciler) Enqueue(id int64) {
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

// Run works through the queue, scans, and clears marks, until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	for range queueWorkers {
		wg.Go(func() { r.work(ctx) })
	}
	wg.Go(func() { r.clearMarks(ctx) })
	for pace.Sleep(ctx, scanRest) == nil {
		r.Scan(ctx, scanRest)
	}
	wg.Wait()
	return nil
}

func (r *Reconciler) work(ctx context.Context) {
	for {
		select {
		case id := <-r.queue:
			r.visit(ctx, id)
			_ = pace.Sleep(ctx, repairGap)
			r.mu.Lock()
			delete(r.queued, id)
			r.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

// Scan visits every coupon that has a gate once, newest first, so that a gate is usually recovered
// before a claim finds it closed. It rests between batches, but not after one that
// needed a recovery: Redis has then probably lost the other gates too.
func (r *Reconciler) Scan(ctx context.Context, rest time.Duration) {
	var pause time.Duration
	for batch := range slices.Chunk(r.cfg.Member.IDs(), scanBatch) {
		if pace.Sleep(ctx, pause) != nil {
			return
		}
		began := time.Now()
		r.visitAll(ctx, batch)
		pause = rest
		if r.recoveredAnySince(began, batch) {
			pause = 0
		}
	}
}

func (r *Reconciler) visitAll(ctx context.Context, ids []int64) {
	var visits errgroup.Group
	visits.SetLimit(scanWorkers)
	for _, id := range ids {
		visits.Go(func() error {
			r.visit(ctx, id)
			return nil
		})
	}
	_ = visits.Wait()
}

func (r *Reconciler) recoveredAnySince(t time.Time, ids []int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(ids, func(id int64) bool { return r.recovered[id].time.After(t) })
}

// visit reconciles one coupon, and pauses after a failure.
func (r *Reconciler) visit(ctx context.Context, id int64) {
	c := r.cfg.Member.Get(id)
	if c == nil {
		return
	}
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
}
