package recovery

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/writer"
)

// recover closes a gate that fails its checks, makes it agree with the store, and
// opens it. It returns false if the gate was sound or is in other hands.
func (m *Reconciler) recover(ctx context.Context, id int64) (opened bool, err error) {
	// An instance that cannot reach the store must not take the gate from one that can.
	c, err := m.stored(ctx, id)
	if err != nil || c.Freed {
		return false, err
	}

	// Step 1: close the gate under a token, which every later write to it checks.
	attempt, err := m.cfg.Gate.Lock(ctx, c.Coupon)
	if attempt == nil {
		return false, err
	}
	began := time.Now()
	epoch, err := m.holding(ctx, attempt, c.Coupon)
	if c.Epoch > 0 { // opening a new coupon is no recovery
		m.report(id, epoch, time.Since(began), err)
	}
	return err == nil, err
}

// holding runs the remaining steps for as long as the attempt's lease is renewed.
func (m *Reconciler) holding(ctx context.Context, attempt *gate.Lock, c *issuance.Coupon) (epoch int64, err error) {
	held, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	renewing, stopRenewing := context.WithCancel(held)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		for pace.Sleep(renewing, gate.LockLease/4) == nil {
			if err := attempt.Renew(held); err != nil {
				lose(err)
			}
		}
	}()
	sealed, serial, err := m.rebuild(held, attempt, c)
	stopRenewing()
	<-renewed
	if err == nil {
		err = attempt.Open(ctx, sealed.Coupon, sealed.Issued, serial)
	}
	if err != nil {
		_ = attempt.Abandon(context.WithoutCancel(ctx)) // or else the lease runs out
		if cause := context.Cause(held); cause != nil {
			err = cause
		}
		return 0, err
	}
	m.noteOpened(sealed.Coupon)
	return sealed.Epoch, nil
}

// rebuild is steps 2 to 5. It returns the coupon and its highest serial.
func (m *Reconciler) rebuild(ctx context.Context, attempt *gate.Lock, c *issuance.Coupon) (sealed store.Coupon, serial int64, err error) {
	info, err := m.cfg.Gate.Inspect(ctx, c)
	if err != nil {
		return sealed, 0, err
	}

	// Step 2: raise the epoch, so that no instance goes on with any older gate.
	raised, err := m.raise(ctx, c.ID, info.Epoch)
	if err != nil {
		return sealed, 0, err
	}

	// Step 3: let the wins that are on their way arrive. Redis may have lost them,
	// and a gate loaded without them would sell their stock again. Before a coupon's
	// first epoch there were none.
	if raised.Epoch > 1 {
		if err := m.cfg.Barrier.Await(ctx, raised.Revision); err != nil {
			return sealed, 0, err
		}
	}

	// Step 4: write what only Redis has.
	parked, err := m.writeLedger(ctx, raised.Coupon)
	if err != nil {
		return sealed, 0, err
	}
	// With its ledger written, every holder has a row, unless the ledger or the
	// store has lost something. Only then must the holders be gone through.
	counted, err := m.stored(ctx, c.ID)
	if err == nil && info.Holders > 0 && (!info.HasLedger || info.Holders > counted.Issued) {
		err = m.writeHolders(ctx, raised.Coupon)
	}
	if err != nil {
		return sealed, 0, err
	}

	// Step 5: load the gate from the store. A set within the store's and of its size
	// is the store's, so a plain restart of Redis costs the same at any size.
	sealing, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if sealed, serial, err = m.cfg.Store.Seal(sealing, c.ID, raised.Epoch); err != nil {
		return sealed, 0, err
	}
	agree := info.HasLedger && !parked && info.Holders == info.Count &&
		info.Holders == counted.Issued && info.Holders == sealed.Issued && info.Serial == serial
	if !agree {
		err = m.reload(ctx, attempt, c.ID)
	}
	return sealed, serial, err
}

func (m *Reconciler) writeLedger(ctx context.Context, c *issuance.Coupon) (anyParked bool, _ error) {
	for page, err := range m.cfg.Gate.Ledger(ctx, c) {
		if err != nil {
			return false, err
		}
		for _, e := range page {
			e.Fence = c.Epoch
		}
		parked, err := writer.WritePage(ctx, m.cfg.Writer, page)
		if err != nil {
			return false, err
		}
		anyParked = anyParked || parked
	}
	return anyParked, nil
}

func (m *Reconciler) writeHolders(ctx context.Context, c *issuance.Coupon) error {
	for holders, err := range m.cfg.Gate.Holders(ctx, c) {
		if err != nil {
			return err
		}
		page := make([]*issuance.Entry, len(holders))
		for i, held := range holders {
			// They are of the last epoch that was loaded, and are written under this one.
			page[i] = issuance.Excerpt(c, c.LoadedEpoch, held)
			page[i].Fence = c.Epoch
		}
		if _, err := writer.WritePage(ctx, m.cfg.Writer, page); err != nil {
			return err
		}
	}
	return nil
}

// reload replaces the duplicate set, reading one chunk while it loads another.
func (m *Reconciler) reload(ctx context.Context, attempt *gate.Lock, id int64) error {
	if err := attempt.Clear(ctx); err != nil {
		return err
	}
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(1)
	for chunk, err := range m.cfg.Store.AllHoldings(ctx, id) {
		loads.Go(func() error {
			if err != nil {
				return err
			}
			return attempt.Load(ctx, chunk)
		})
	}
	return loads.Wait()
}

func (m *Reconciler) report(id, epoch int64, took time.Duration, err error) {
	m.cfg.Observe(err == nil, took)
	if err != nil {
		m.cfg.Log.Warn("a recovery did not finish, and will be tried again", "coupon", id, "error", err)
		return
	}
	m.cfg.Log.Info("recovered a gate", "coupon", id, "epoch", epoch, "took", took.String())
}
