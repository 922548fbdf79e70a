package recovery

import (
	"context"
	"slices"
	"sync"
	"time"

	"coupond/internal/pace"
)

const (
	// While all is well, the scan looks at scanBatch coupons and then rests.
	scanBatch = 64
	scanRest  = time.Second
	// maxVisits is how many coupons the scan works on at once. Their recoveries share SQL calls
	// and the barrier, so more is faster. But each may have a script in line ahead of a claim's.
	maxVisits = 1024
	// maxEmbeddedVisits takes its place for the embedded Redis, whose scripts are far slower.
	maxEmbeddedVisits = 64
	// fullScanGap is the least time between two scans without rests.
	fullScanGap = scanRest / 2
)

// Run works through the queue, scans, and clears marks, until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	for range queueWorkers {
		wg.Go(func() { r.work(ctx) })
	}
	wg.Go(func() { r.clearMarks(ctx) })
	wg.Go(func() { r.scanSlowly(ctx) })
	wg.Go(func() { r.scanWhenAsked(ctx) })
	pace.Every(ctx, logPeriod, func(context.Context) { r.recoveryLog.endPeriod() })
	wg.Wait()
	r.awaitVisits()
	r.recoveryLog.endPeriod()
	return nil
}

// ScanNow has every gate looked at without delay. It does not block.
func (r *Reconciler) ScanNow() {
	select {
	case r.scanAsked <- struct{}{}:
	default:
	}
}

// Scan visits every coupon that has a gate once, and waits until that is done.
func (r *Reconciler) Scan(ctx context.Context) {
	r.startVisits(ctx, r.cfg.Member.IDs(), func() {})
	r.awaitVisits()
}

// scanSlowly goes round the coupons, newest first, so that a gate is usually recovered before
// a claim finds it closed. If one needs a recovery, Redis has probably lost the others too.
func (r *Reconciler) scanSlowly(ctx context.Context) {
	for pace.Sleep(ctx, scanRest) == nil {
		var rest time.Duration
		for batch := range slices.Chunk(r.cfg.Member.IDs(), scanBatch) {
			if pace.Sleep(ctx, rest) != nil {
				return
			}
			r.startVisits(ctx, batch, r.ScanNow)
			rest = scanRest
		}
	}
}

// scanWhenAsked scans again after any scan that recovered a gate, for those that failed.
func (r *Reconciler) scanWhenAsked(ctx context.Context) {
	pace.Every(ctx, fullScanGap, func(ctx context.Context) {
		select {
		case <-r.scanAsked:
			r.startVisits(ctx, r.cfg.Member.IDs(), r.ScanNow)
		case <-ctx.Done():
		}
	})
}

// startVisits does not wait for the visits to end, so one that is slow holds up no scan.
func (r *Reconciler) startVisits(ctx context.Context, ids []int64, onRecovered func()) {
	for _, id := range ids {
		if r.visits.Acquire(ctx, 1) != nil {
			return
		}
		go func() {
			defer r.visits.Release(1)
			if recovered, _ := r.visit(ctx, id); recovered {
				onRecovered()
			}
		}()
	}
}

// awaitVisits waits for those that have been started. Each ends with its context.
func (r *Reconciler) awaitVisits() {
	_ = r.visits.Acquire(context.Background(), r.maxVisits) // fails only if its context ends
	r.visits.Release(r.maxVisits)
}
