package recovery

import (
	"context"
	"time"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

// recover locks a closed gate, makes it agree with the store, and opens it. It
// returns false if the gate was open after all, or someone else holds its lock.
func (r *Reconciler) recover(ctx context.Context, id int64) (opened bool, _ error) {
	// Reading the store comes first: an instance that cannot reach it must not keep
	// the lock from one that can.
	c, err := r.cfg.Store.SharedCoupon(ctx, id)
	if err != nil || c.Freed {
		return false, err
	}

	// Step 1: lock the gate.
	lock, err := r.cfg.Gate.Lock(ctx, c.Coupon)
	if lock == nil {
		return false, err
	}
	began := time.Now()
	var loaded loadedGate
	err = keepLocked(ctx, lock, func(ctx context.Context) (err error) {
		loaded, err = r.rebuild(ctx, lock, c.Coupon)
		return err
	})
	// Step 6: open the gate.
	if err == nil {
		err = lock.Open(ctx, loaded.Coupon.Coupon, gate.Opening{
			Count: loaded.Issued, Serial: loaded.serial, HoldersVersion: loaded.HoldersVersion, MinRevision: loaded.minRevision,
		})
	}
	if err == nil {
		r.noteRecovered(loaded.Coupon.Coupon)
	} else {
		_ = lock.Abandon(context.WithoutCancel(ctx)) // otherwise its lease runs out
	}
	if c.Epoch > 0 { // opening a new coupon is no recovery
		took := time.Since(began)
		r.cfg.Observe(err == nil, took)
		if err == nil {
			r.recoveryLog.add(loaded.Coupon.Coupon, took)
		}
	}
	return err == nil, err
}

// loadedGate is the coupon that a gate has been loaded with.
type loadedGate struct {
	store.Coupon
	// serial is the one that new serials follow.
	serial int64
	// minRevision is what an instance must have seen to know of this recovery, and of
	// any hold that it placed.
	minRevision int64
}

// rebuild is steps 2 to 5 of a recovery.
func (r *Reconciler) rebuild(ctx context.Context, lock *gate.Lock, c *issuance.Coupon) (loadedGate, error) {
	info, err := r.cfg.Gate.Inspect(ctx, c)
	if err != nil {
		return loadedGate{}, err
	}

	// Step 2: raise the epoch, so that no instance goes on with any older gate.
	raised, err := inTime(ctx, func(ctx context.Context) (store.Coupon, error) {
		return r.cfg.Store.BeginRecovery(ctx, c.ID, info.HighestEpoch, lock.Home)
	})
	if err != nil {
		return loadedGate{}, err
	}

	// Step 3: let the wins that are on their way arrive. Redis may have lost them,
	// and a gate loaded without them would sell their stock again. Those of an
	// instance that is gone never will, so they put the deployment on hold.
	stored, minRevision, err := r.awaitWins(ctx, lock, raised, info)
	if err != nil {
		return loadedGate{}, err
	}

	// Step 4: write what only Redis has.
	stored, holdersAreRows, err := r.writeBack(ctx, raised.Coupon, info, stored)
	if err == nil {
		err = lock.NoteSaved(ctx, stored.HighestSerial)
	}
	if err != nil {
		return loadedGate{}, err
	}

	// Step 5: load the gate from the store, unless it has the store's rows already.
	// That makes a plain restart of Redis cost the same for a coupon of any size.
	marked, err := inTime(ctx, func(ctx context.Context) (store.Coupon, error) {
		return r.cfg.Store.MarkLoaded(ctx, c.ID, raised.Epoch, lock.Home)
	})
	if err == nil && marked.Issued != stored.Issued { // a late row has come since step 4
		stored, err = r.cfg.Store.RowCount(ctx, c.ID)
	}
	if err != nil {
		return loadedGate{}, err
	}
	loaded := loadedGate{marked, max(stored.HighestSerial, marked.SerialFloor), minRevision}
	if holdersAreRows && info.Holders == loaded.Issued && info.Serial == loaded.serial && info.HoldersVersion == loaded.HoldersVersion {
		return loaded, nil
	}
	return loaded, r.reload(ctx, lock, marked, stored.HighestSerial)
}

// awaitWins is step 3. It returns the coupon's rows as they then are, and the revision that an
// instance must have seen to sell again.
func (r *Reconciler) awaitWins(ctx context.Context, lock *gate.Lock, raised store.Coupon, info gate.Info) (stored store.RowCount, minRevision int64, err error) {
	var marks []store.Instance
	if raised.Epoch > 1 { // there were no wins before the first epoch
		minRevision = raised.Revision
		marks, err = r.cfg.Barrier.Await(ctx, raised.Revision)
	}
	if err == nil {
		stored, err = r.cfg.Store.RowCount(ctx, raised.ID)
	}
	if err != nil {
		return stored, 0, err
	}
	holdRevision, err := r.holdIfInDoubt(ctx, marks, lock.Home, raised.Coupon, info, stored.HighestSerial)
	return stored, max(minRevision, holdRevision), err
}

// writeBack gives the store every issuance that the gate has. It returns the coupon's rows as
// they then are, and whether the gate's holders are known to be exactly those.
func (r *Reconciler) writeBack(ctx context.Context, c *issuance.Coupon, info gate.Info, stored store.RowCount) (_ store.RowCount, holdersAreRows bool, err error) {
	write := func(turns *rowTurns, rows func() error) (store.RowCount, error) {
		if err := turns.take(ctx, c.ID, rows); err != nil {
			return store.RowCount{}, err
		}
		return r.cfg.Store.RowCount(ctx, c.ID)
	}
	parked := false
	if info.OldestSerial > 0 { // a ledger that was empty under the lock stays so
		turns := r.writeTurns
		if info.Serial-info.OldestSerial < shortLedger {
			turns = r.shortWriteTurns
		}
		stored, err = write(turns, func() (err error) {
			parked, err = r.cfg.Writer.RecoverLedger(ctx, c)
			return err
		})
		if err != nil {
			return stored, false, err
		}
	}
	// Writing the ledger is enough, unless it is gone or the store has lost rows.
	if info.Holders > 0 && (!info.HasLedger || info.Holders > stored.Issued) {
		stored, err = write(r.writeTurns, func() error { return r.cfg.Writer.RecoverHolders(ctx, c) })
		return stored, false, err
	}
	// Every holder has a row by now, so equal counts mean equal sets.
	return stored, info.HasLedger && !parked && info.Holders == info.Count && info.Holders == stored.Issued, nil
}
