package recovery

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"coupond/internal/gate"
	"coupond/internal/store"
)

// reload replaces the gate's holders with the store's rows, which go up to highestSerial.
func (r *Reconciler) reload(ctx context.Context, lock *gate.Lock, c store.Coupon, highestSerial int64) error {
	load := r.loadInChunks
	if highestSerial <= store.FewHoldings {
		load = r.loadFew
	}
	rows, err := load(ctx, lock, c.ID)
	if err != nil || rows == c.Issued {
		return err
	}
	if now, err := r.cfg.Store.SharedCoupon(ctx, c.ID); err == nil && now.Epoch != c.Epoch {
		return store.ErrMoved // a late row has come, and has asked for another recovery
	}
	return fmt.Errorf("the coupon has %d rows in issuances, but its issued_quantity is %d: "+
		"its rows were changed by SQL, and it stays closed until the two agree again", rows, c.Issued)
}

// loadFew needs no turn: its query is shared, and its rows take little memory.
func (r *Reconciler) loadFew(ctx context.Context, lock *gate.Lock, id int64) (rows int64, _ error) {
	if err := lock.Clear(ctx); err != nil {
		return 0, err
	}
	holdings, err := r.cfg.Store.FewHoldingsOf(ctx, id)
	if err != nil {
		return 0, err
	}
	return int64(len(holdings)), lock.Load(ctx, holdings)
}

// loadInChunks reads one chunk of rows while it loads another.
func (r *Reconciler) loadInChunks(ctx context.Context, lock *gate.Lock, id int64) (rows int64, _ error) {
	err := r.reloadTurns.take(ctx, id, func() error {
		if err := lock.Clear(ctx); err != nil {
			return err
		}
		loads, loading := errgroup.WithContext(ctx)
		loads.SetLimit(1)
		for chunk, err := range r.cfg.Store.AllHoldings(loading, id) {
			rows += int64(len(chunk))
			loads.Go(func() error {
				// A failed read goes through the group too, so that the first failure is returned.
				if err != nil {
					return err
				}
				return lock.Load(loading, chunk)
			})
		}
		return loads.Wait()
	})
	return rows, err
}
