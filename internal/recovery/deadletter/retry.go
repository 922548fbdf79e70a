package deadletter

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"coupond/internal/gate"
	"coupond/internal/gate/soldout"
	"coupond/internal/pace"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/queue/kafka"
)

// perChange is about the most issuances that one locked change stores, which keeps the
// lock short.
const perChange = 500

// Retrier gives parked issuances their rows. It does so in locked changes, so that it is
// safe in the middle of a drop.
type Retrier struct {
	Store *store.Store
	// Reconciler is nil for a store that has no gates, as a data folder has not while a
	// command holds it.
	Reconciler *recovery.Reconciler
	// RaiseTotal makes room where a coupon's total is used up.
	RaiseTotal bool
	// Report is told what became of each letter. One without an obstacle has been deleted.
	Report func(store.DeadLetter, store.Honoured)
}

// parked is a dead letter with the issuances that it stands for.
type parked struct {
	letter store.DeadLetter
	entry  *issuance.Entry
}

// Retry retries the dead letters with the given IDs, or all of them for none.
func (r *Retrier) Retry(ctx context.Context, ids []int64) error {
	var run []parked // letters of one coupon that follow each other
	err := Each(ctx, r.Store, ids, func(d store.DeadLetter) error {
		entry, undecodable := r.entryOf(d)
		if undecodable != nil {
			r.Report(d, store.Honoured{Obstacle: undecodable.Error()})
			return nil
		}
		if len(run) == perChange || len(run) > 0 && (run[0].entry.CouponUID != entry.CouponUID || run[0].entry.Size() > 1) {
			if err := r.retryRun(ctx, run); err != nil {
				return err
			}
			run = nil
		}
		run = append(run, parked{d, entry})
		return nil
	})
	if err != nil || len(run) == 0 {
		return err
	}
	return r.retryRun(ctx, run)
}

func (r *Retrier) entryOf(d store.DeadLetter) (*issuance.Entry, error) {
	if d.Source != "" {
		return kafka.Decode(r.Store.Deployment, d.Payload)
	}
	return issuance.EntryOf(d.Issuance, d.CouponUID, d.Epoch), nil
}

func (r *Retrier) retryRun(ctx context.Context, run []parked) error {
	var issuances []issuance.Issuance
	for _, p := range run {
		for i := range p.entry.Size() {
			issuances = append(issuances, p.entry.Issuance(i))
		}
	}
	results, err := r.honour(ctx, run[0].entry, issuances)
	if err != nil {
		return fmt.Errorf("coupon %d: %w", run[0].entry.CouponID, err)
	}
	for _, p := range run {
		result := firstObstacle(results[:p.entry.Size()])
		results = results[p.entry.Size():]
		if result.Obstacle == "" {
			if err := r.Store.DeleteDeadLetter(ctx, p.letter.ID); err != nil {
				return err
			}
		}
		r.Report(p.letter, result)
	}
	return nil
}

// firstObstacle returns the first result that has one, or else the first.
func firstObstacle(results []store.Honoured) store.Honoured {
	for _, result := range results {
		if result.Obstacle != "" {
			return result
		}
	}
	return results[0]
}

// honour stores issuances of the coupon that an entry names.
func (r *Retrier) honour(ctx context.Context, of *issuance.Entry, issuances []issuance.Issuance) (results []store.Honoured, _ error) {
	c, err := r.Store.Coupon(ctx, of.CouponID)
	switch {
	case errors.Is(err, store.ErrNoCoupon) || err == nil && c.UID != of.CouponUID:
		return slices.Repeat([]store.Honoured{{Obstacle: "its coupon is not in this database"}}, len(issuances)), nil
	case err != nil:
		return nil, err
	case c.Purged:
		return slices.Repeat([]store.Honoured{{Obstacle: "its coupon has been purged"}}, len(issuances)), nil
	}
	var isFreed bool
	commit := func(ctx context.Context, c store.Coupon) (change store.Change, err error) {
		isFreed = c.Freed
		change, results, err = r.Store.Honour(ctx, c.Coupon, issuances, r.RaiseTotal)
		return change, err
	}
	if r.Reconciler == nil {
		_, err = commit(ctx, c)
		return results, err
	}
	err = r.changeWhenOpen(ctx, c.ID, commit)
	if err == nil && isFreed {
		// For this long, an instance may still tell the new holders ENDED from memory.
		err = pace.Sleep(ctx, soldout.TrustFor)
	}
	return results, err
}

// changeWhenOpen waits for the instances to recover a gate that is closed, as it is for a
// moment after anything is parked.
func (r *Retrier) changeWhenOpen(ctx context.Context, id int64, commit recovery.Commit) error {
	ctx, cancel := context.WithTimeout(ctx, 3*issuance.InstanceLease)
	defer cancel()
	_, err := pace.Retry(ctx, func() (store.Change, error) {
		return recovery.Update(ctx, r.Reconciler, id, func(from store.Coupon) (store.Change, error) {
			return r.Reconciler.LockedChange(ctx, from, commit)
		})
	}, func(err error) bool { return errors.Is(err, gate.ErrClosed) })
	if errors.Is(err, gate.ErrClosed) {
		return errors.New("its gate stays closed; is an instance running?")
	}
	return err
}
