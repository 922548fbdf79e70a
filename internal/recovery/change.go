package recovery

import (
	"context"
	"errors"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/writer"
)

// Commit is the one SQL transaction of a change. It is given the coupon as the
// store has it, and returns what it changed. It must fail with [store.ErrMoved] unless
// the coupon is still at that epoch and version: a recovery raises the epoch, and so
// cuts off a changer who has lost the lock.
type Commit func(ctx context.Context, c store.Coupon) (store.Change, error)

// EnsureInStep makes sure that a change may start from c: its gate is open, in c's
// epoch and with c's terms. If not, it starts the repair, and returns [gate.ErrClosed]
// if a recovery has to come first, or [store.ErrMoved] if the caller should try again.
func (r *Reconciler) EnsureInStep(ctx context.Context, c *issuance.Coupon) (gate.Info, error) {
	info, err := r.InspectOpen(ctx, c)
	if err != nil || info.Matches(c) {
		return info, err
	}
	if _, err := r.resolveMismatch(ctx, c.ID, info); err != nil {
		return info, issuance.NotChanged(err)
	}
	return info, store.ErrMoved
}

// Update tries a change on a coupon as the store has it, and starts again whenever
// another change or a recovery gets in between.
func Update[T any](ctx context.Context, r *Reconciler, id int64, try func(from store.Coupon) (T, error)) (T, error) {
	return pace.Retry(ctx, func() (T, error) {
		from, err := r.cfg.Store.Coupon(ctx, id)
		if err != nil {
			return *new(T), err
		}
		return try(from)
	}, func(err error) bool { return errors.Is(err, store.ErrMoved) })
}

// LockedChange makes a change that no claim may race with: one to the gate's stock or
// to its holders. When commit runs, nobody can win and every win has its row.
//
// Claims wait for the lock, so the crowd sees only a slower answer. If this instance
// dies, the lease runs out and a recovery opens the gate with whatever the store has.
// Beyond commit's errors, it returns those of [Reconciler.EnsureInStep].
func (r *Reconciler) LockedChange(ctx context.Context, from store.Coupon, commit Commit) (store.Change, error) {
	if from.Freed {
		if err := r.finishFreeing(ctx, from); err != nil {
			return store.Change{}, issuance.NotChanged(err)
		}
		return commit(ctx, from)
	}
	// Changes that took turns only by losing the lock would spend their time backing off.
	turn := r.changing[from.ID%int64(len(r.changing))]
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return store.Change{}, ctx.Err()
	}

	c := from.Coupon
	lock, holders, err := r.lockForChange(ctx, c)
	if err != nil {
		return store.Change{}, err
	}
	var change store.Change
	err = keepLocked(ctx, lock, func(ctx context.Context) (err error) {
		change, err = r.commitLocked(ctx, c, holders, commit)
		if err != nil {
			return err
		}
		if err := r.passOn(ctx, lock, c, change); err != nil {
			return issuance.Unknown(err)
		}
		return nil
	})
	r.endChange(context.WithoutCancel(ctx), lock, c, change, err)
	return change, err
}

// finishFreeing makes sure that no instance still answers from the gate of a coupon that
// has only just been freed, and so misses a change that is made in the store alone.
func (r *Reconciler) finishFreeing(ctx context.Context, c store.Coupon) error {
	if r.cfg.Member.Get(c.ID) == nil {
		return nil // this instance has seen the gate deleted
	}
	if err := r.cfg.Member.Announce(ctx, c.Revision); err != nil {
		return err
	}
	_, err := r.Reconcile(ctx, c.Coupon)
	return err
}

func (r *Reconciler) lockForChange(ctx context.Context, c *issuance.Coupon) (_ *gate.Lock, holders int64, _ error) {
	info, err := r.EnsureInStep(ctx, c)
	if err != nil {
		return nil, 0, err
	}
	// Most of the ledger is written before the lock, to keep the lock short.
	if info.OldestSerial > 0 {
		if _, err := r.cfg.Writer.WriteLedger(ctx, c, info.Serial); err != nil {
			return nil, 0, err
		}
	}
	lock, holders, err := r.cfg.Gate.LockForChange(ctx, c)
	if err == nil && lock == nil {
		err = store.ErrMoved
	}
	return lock, holders, err
}

// commitLocked is the SQL of a change. Its error has the code
// [issuance.OutcomeUnknown] if the transaction may have committed.
func (r *Reconciler) commitLocked(ctx context.Context, c *issuance.Coupon, holders int64, commit Commit) (store.Change, error) {
	ctx, cancel := context.WithTimeout(ctx, issuance.ChangeTimeout)
	defer cancel()
	if _, err := r.cfg.Writer.WriteLedger(ctx, c, writer.WholeLedger); err != nil {
		return store.Change{}, err
	}
	stored, err := r.cfg.Store.Coupon(ctx, c.ID)
	switch {
	case err != nil:
		return store.Change{}, err
	case stored.MovedSince(c):
		return store.Change{}, store.ErrMoved
	case stored.Issued != holders:
		// Redis has lost the ledger since it was locked, or the store has lost rows.
		return store.Change{}, gate.ErrClosed
	}
	return commit(ctx, stored)
}

// passOn puts the gate's holders right, and lets the instances hear of new terms before
// the gate does, as [Reconciler.ApplyTerms] does.
func (r *Reconciler) passOn(ctx context.Context, lock *gate.Lock, before *issuance.Coupon, change store.Change) error {
	if err := lock.Amend(ctx, change.Holders); err != nil || change.Version == before.Version {
		return err
	}
	return r.cfg.Member.Announce(ctx, change.Revision)
}

// endChange lets go of the lock. If that fails, the gate stays closed until it is recovered.
func (r *Reconciler) endChange(ctx context.Context, lock *gate.Lock, before *issuance.Coupon, change store.Change, result error) {
	var err error
	switch {
	case result == nil:
		err = lock.Unlock(ctx, change.Coupon.Coupon, change.HoldersVersion)
	case issuance.CodeOf(result) == issuance.OutcomeUnknown || errors.Is(result, gate.ErrClosed):
		// Only a recovery can tell which terms, or which holders, are the right ones.
		err = lock.Abandon(ctx)
		r.Enqueue(before.ID)
	default:
		err = lock.Unlock(ctx, before, 0)
	}
	if err != nil {
		r.throttled.Warn("could not unlock a gate after a change, so it will be recovered", "coupon", before.ID, "error", err)
	}
}
