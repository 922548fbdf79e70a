package recovery

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

// recover locks a closed gate, makes it agree with the store, and opens it. It
// returns false if the gate was open after all, or someone else holds its lock.
func (r *Reconciler) recover(ctx context.Context, id int64) (opened bool, _ error) {
	// Reading the store comes first: an instance that cannot reach it must not keep
	// the lock from one that can.
	c, err := r.readCoupon(ctx, id)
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
		r.report(id, loaded, time.Since(began), err)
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
	minRevision, err := r.awaitWins(ctx, lock, raised, info)
	if err != nil {
		return loadedGate{}, err
	}

	// Step 4: write what only Redis has.
	holdersAreRows, err := r.writeBack(ctx, raised.Coupon, info)
	if err == nil {
		err = r.noteSaved(ctx, lock, c.ID)
	}
	if err != nil {
		return loadedGate{}, err
	}

	// Step 5: load the gate from the store, unless it has the store's rows already.
	// That makes a plain restart of Redis cost the same for a coupon of any size.
	loaded, err := inTime(ctx, func(ctx context.Context) (loadedGate, error) {
		marked, err := r.cfg.Store.MarkLoaded(ctx, c.ID, raised.Epoch, lock.Home)
		if err != nil {
			return loadedGate{}, err
		}
		serial, err := r.highestSerial(ctx, c.ID)
		return loadedGate{marked, max(serial, marked.SerialFloor), minRevision}, err
	})
	if err != nil {
		return loadedGate{}, err
	}
	if holdersAreRows && info.Holders == loaded.Issued && info.Serial == loaded.serial && info.HoldersVersion == loaded.HoldersVersion {
		return loaded, nil
	}
	return loaded, r.reload(ctx, lock, loaded.Coupon)
}

// awaitWins is step 3. It returns the revision that an instance must have seen to sell again.
func (r *Reconciler) awaitWins(ctx context.Context, lock *gate.Lock, raised store.Coupon, info gate.Info) (minRevision int64, _ error) {
	if raised.Epoch == 1 {
		return 0, nil // there were no wins before the first epoch
	}
	marks, err := r.cfg.Barrier.Await(ctx, raised.Revision)
	if err != nil {
		return 0, err
	}
	holdRevision, err := r.holdIfInDoubt(ctx, marks, lock.Home, raised.Coupon, info)
	return max(raised.Revision, holdRevision), err
}

// writeBack gives the store every issuance that the gate has. It reports whether
// the gate's holders are then known to be exactly the store's rows.
func (r *Reconciler) writeBack(ctx context.Context, c *issuance.Coupon, info gate.Info) (holdersAreRows bool, _ error) {
	parked, err := r.cfg.Writer.RecoverLedger(ctx, c)
	if err != nil {
		return false, err
	}
	stored, err := r.readCoupon(ctx, c.ID)
	if err != nil {
		return false, err
	}
	// Writing the ledger is enough, unless it is gone or the store has lost rows.
	if info.Holders > 0 && (!info.HasLedger || info.Holders > stored.Issued) {
		return false, r.cfg.Writer.RecoverHolders(ctx, c)
	}
	// Every holder has a row by now, so equal counts mean equal sets.
	return info.HasLedger && !parked && info.Holders == info.Count && info.Holders == stored.Issued, nil
}

func (r *Reconciler) noteSaved(ctx context.Context, lock *gate.Lock, id int64) error {
	serial, err := r.highestSerial(ctx, id)
	if err != nil {
		return err
	}
	return lock.NoteSaved(ctx, serial)
}

// reload replaces the gate's holders, reading one chunk of rows while it loads another.
func (r *Reconciler) reload(ctx context.Context, lock *gate.Lock, c store.Coupon) error {
	if err := lock.Clear(ctx); err != nil {
		return err
	}
	loads, loading := errgroup.WithContext(ctx)
	loads.SetLimit(1)
	var rows int64
	for chunk, err := range r.cfg.Store.AllHoldings(loading, c.ID) {
		rows += int64(len(chunk))
		loads.Go(func() error {
			// A failed read goes through the group too, so that the first failure is returned.
			if err != nil {
				return err
			}
			return lock.Load(loading, chunk)
		})
	}
	if err := loads.Wait(); err != nil || rows == c.Issued {
		return err
	}
	if now, err := r.readCoupon(ctx, c.ID); err == nil && now.Epoch != c.Epoch {
		return store.ErrMoved // a late row has come, and has asked for another recovery
	}
	return fmt.Errorf("the coupon has %d rows in issuances, but its issued_quantity is %d: "+
		"its rows were changed by SQL, and it stays closed until the two agree again", rows, c.Issued)
}

func (r *Reconciler) report(id int64, loaded loadedGate, took time.Duration, err error) {
	r.cfg.Observe(err == nil, took)
	if err == nil {
		r.cfg.Log.Info("recovered a gate", "coupon", id, "epoch", loaded.Epoch, "took", took.String())
	}
}
