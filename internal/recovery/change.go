package recovery

import (
	"context"
	"errors"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/writer"
)

// Commit is the one SQL transaction of a change. It is given the coupon as the
// store has it, and returns it as changed. It must fail with [store.ErrMoved] unless
// the coupon is still at that epoch and version: a recovery raises the epoch, and so
// cuts off a changer who has lost the lock.
type Commit func(ctx context.Context, c store.Coupon) (store.Coupon, error)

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

// LockedChange makes a change that no claim may race with, such as lowering the
// total. When commit runs, nobody can win and every win has its row.
//
// Claims wait for the lock, so the crowd sees only a slower answer. If this instance
// dies, the lease runs out and a recovery opens the gate with whatever the store has.
// Beyond commit's errors, it returns those of [Reconciler.EnsureInStep].
func (r *Reconciler) LockedChange(ctx context.Context, c *issuance.Coupon, commit Commit) (store.Coupon, error) {
	info, err := r.EnsureInStep(ctx, c)
	if err != nil {
		return store.Coupon{}, err
	}
	// Most of the ledger is written before the lock, to keep the lock short.
	if _, err := r.cfg.Writer.WriteLedger(ctx, c, info.Serial); err != nil {
		return store.Coupon{}, err
	}
	lock, holders, err := r.cfg.Gate.LockForChange(ctx, c)
	if err != nil {
		return store.Coupon{}, err
	}
	if lock == nil {
		return store.Coupon{}, store.ErrMoved
	}

	var changed store.Coupon
	err = keepLocked(ctx, lock, func(ctx context.Context) (err error) {
		changed, err = r.commitLocked(ctx, c, holders, commit)
		if err != nil {
			return err
		}
		// The instances hear of it before the gate does, as in [Reconciler.ApplyTerms].
		if err := r.cfg.Member.Announce(ctx, changed.Revision); err != nil {
			return issuance.Unknown(err)
		}
		return nil
	})

	// If any of these calls fails, the gate stays closed until it is recovered.
	ctx = context.WithoutCancel(ctx)
	switch {
	case err == nil:
		_ = lock.Unlock(ctx, changed.Coupon)
	case issuance.CodeOf(err) == issuance.OutcomeUnknown || errors.Is(err, gate.ErrClosed):
		// Only a recovery can tell which terms, or which holders, are the right ones.
		_ = lock.Abandon(ctx)
		r.Enqueue(c.ID)
	default:
		_ = lock.Unlock(ctx, c)
	}
	return changed, err
}

// commitLocked is the SQL of a change. Its error has the code
// [issuance.OutcomeUnknown] if the transaction may have committed.
func (r *Reconciler) commitLocked(ctx context.Context, c *issuance.Coupon, holders int64, commit Commit) (store.Coupon, error) {
	ctx, cancel := context.WithTimeout(ctx, issuance.ChangeTimeout)
	defer cancel()
	if _, err := r.cfg.Writer.WriteLedger(ctx, c, writer.WholeLedger); err != nil {
		return store.Coupon{}, err
	}
	stored, err := r.readCoupon(ctx, c.ID)
	switch {
	case err != nil:
		return store.Coupon{}, err
	case stored.MovedSince(c):
		return store.Coupon{}, store.ErrMoved
	case stored.Issued != holders:
		// Redis has lost the ledger since it was locked, or the store has lost rows.
		return store.Coupon{}, gate.ErrClosed
	}
	return commit(ctx, stored)
}
