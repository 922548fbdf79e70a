package recovery

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/issuance"
)

// clearing is the work of clearing the marks up to a revision. They may go once their
// instances can win no more, and the store has every win that they made. So each gate
// must bar them, and then get its ledger written without having lost anything.
type clearing struct {
	revision int64

	mu sync.Mutex
	// left has the coupons that are not done. Its value is the gate as it was once it
	// had barred the instances, or nil until then.
	left map[int64]*gate.Info
}

// clearMarks clears marks, as they come, until ctx ends. Every instance does.
func (r *Reconciler) clearMarks(ctx context.Context) {
	work := &clearing{}
	pace.Every(ctx, issuance.BeatEvery, func(ctx context.Context) {
		// Having seen the mark's revision, this instance knows every coupon that the other did.
		revision := r.cfg.Member.LastMark()
		if revision == 0 || !r.cfg.Member.HasSeen(revision) {
			return
		}
		if work.revision != revision {
			work = &clearing{revision: revision, left: map[int64]*gate.Info{}}
			for _, id := range r.cfg.Member.IDs() {
				work.left[id] = nil
			}
		}
		if err := r.advance(ctx, work); err != nil && ctx.Err() == nil {
			r.throttled.Warn("could not yet make sure of the wins of an instance that is gone", "error", err)
		}
	})
}

// advance takes each coupon that is left as far as it can go for now, and deletes the marks
// once none is.
func (r *Reconciler) advance(ctx context.Context, work *clearing) error {
	// Live instances hear of the revision first, so that the bar stops none of them.
	if err := r.cfg.Member.Announce(ctx, work.revision); err != nil {
		return err
	}
	left := work.left
	work.left = map[int64]*gate.Info{}
	var gates errgroup.Group
	gates.SetLimit(queueWorkers)
	for id, barred := range left {
		gates.Go(func() error {
			barred, done, err := r.barAndCheck(ctx, id, work.revision, barred)
			if !done {
				work.mu.Lock()
				defer work.mu.Unlock()
				work.left[id] = barred
			}
			if err != nil && !errors.Is(err, gate.ErrClosed) { // a recovery reports its own failures
				return fmt.Errorf("coupon %d: %w", id, err)
			}
			return nil
		})
	}
	if err := gates.Wait(); err != nil || len(work.left) > 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, issuance.StoreTimeout)
	defer cancel()
	return r.cfg.Store.ClearMarks(ctx, work.revision)
}

// barAndCheck bars the marked instances from one gate, unless that is done, and reports
// whether all that the gate had won by then has left its ledger. The sweeper sees to that.
func (r *Reconciler) barAndCheck(ctx context.Context, id, revision int64, barred *gate.Info) (_ *gate.Info, done bool, _ error) {
	c := r.cfg.Member.Get(id)
	if c == nil || c.Freed {
		return nil, true, nil
	}
	if barred == nil {
		if err := r.cfg.Gate.Bar(ctx, c, revision); err != nil {
			return nil, false, err
		}
	}
	info, err := r.InspectOpen(ctx, c)
	if err != nil || info.MinRevision < revision {
		return nil, false, err
	}
	if barred == nil {
		barred = &info
	}
	return barred, info.HasWritten(*barred), nil
}
