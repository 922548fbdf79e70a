package store

import (
	"context"
	"errors"
	"time"

	"github.com/jmoiron/sqlx"

	"coupond/internal/pace"
	"coupond/issuance"
)

// skipPatience is how long a coupon that is found locked goes on trying the shared
// transaction. It outlasts the writer's batches.
const skipPatience = lockWait / 2

// RaiseEpoch gives a coupon an epoch above both its own and the given one. Every
// instance that learns of it stops trusting the gate.
func (s *Store) RaiseEpoch(ctx context.Context, id, above int64) (Coupon, error) {
	return s.raiseEpoch(ctx, id, above, func(issuance.Text) bool { return true })
}

// BeginRecovery is [Store.RaiseEpoch] for a recovery that will load the gate into a
// home. If that is a new one, the coupon has none until then.
func (s *Store) BeginRecovery(ctx context.Context, id, above int64, home issuance.Text) (Coupon, error) {
	return s.raiseEpoch(ctx, id, above, func(old issuance.Text) bool { return old == home })
}

func (s *Store) raiseEpoch(ctx context.Context, id, above int64, keepsHome func(issuance.Text) bool) (Coupon, error) {
	return s.changeEpoch(ctx, currentEpoch, epochChange{id, func(c *Coupon) error {
		c.Epoch = max(c.Epoch, above) + 1
		if !keepsHome(c.Home) {
			c.Home = ""
		}
		return nil
	}})
}

// MarkLoaded records that the gate is being loaded with the rows that are there now, in
// the given epoch and home. A row of an earlier epoch that arrives later raises the epoch
// again, since the gate may not know of it.
func (s *Store) MarkLoaded(ctx context.Context, id, epoch int64, home issuance.Text) (Coupon, error) {
	return s.changeEpoch(ctx, loadedEpoch, epochChange{id, func(c *Coupon) error {
		if c.Epoch != epoch {
			return ErrMoved
		}
		c.LoadedEpoch, c.Home = epoch, home
		return nil
	}})
}

// Free records that an archived coupon no longer needs its gate, provided that the
// store is still at the gate's epoch and has a row for each of its holders.
func (s *Store) Free(ctx context.Context, from *issuance.Coupon, holders int64) (Coupon, error) {
	return s.change(ctx, from.ID, func(_ *sqlx.Tx, c *Coupon) ([]statement, error) {
		if !c.Archived || c.Epoch != from.Epoch || c.Issued != holders {
			return nil, ErrMoved
		}
		c.Freed = true
		return nil, nil
	})
}

// epochColumn is one of a coupon's two epochs.
type epochColumn string

const (
	currentEpoch epochColumn = "epoch"
	loadedEpoch  epochColumn = "load_epoch"
)

func (column epochColumn) of(c *Coupon) int64 {
	if column == loadedEpoch {
		return c.LoadedEpoch
	}
	return c.Epoch
}

// epochChange alters one of a coupon's epochs and its home, or refuses to.
type epochChange struct {
	id    int64
	apply func(*Coupon) error
}

// errSkipped means that a transaction did not get a coupon's row.
var errSkipped = errors.New("the coupon's row is locked, or is missing")

// changeEpoch shares a transaction with the changes to other coupons. That one passes over
// locked rows, so a coupon that stays locked waits by itself, and holds up no other.
func (s *Store) changeEpoch(ctx context.Context, column epochColumn, change epochChange) (Coupon, error) {
	var result couponResult
	began := time.Now()
	err := pace.Until(ctx, func() (_ bool, err error) {
		result, err = s.shared.epochs.Change(ctx, column, change)
		return !errors.Is(result.err, errSkipped) || time.Since(began) > skipPatience, err
	})
	if err == nil && errors.Is(result.err, errSkipped) {
		return s.changeEpochAlone(ctx, column, change)
	}
	if err != nil {
		return Coupon{}, err
	}
	return result.Coupon, result.err
}

func (s *Store) changeEpochsTogether(ctx context.Context, column epochColumn, changes []epochChange) (results []couponResult, _ error) {
	err := s.transact(ctx, s.changes, func(tx *sqlx.Tx) (err error) {
		results, err = s.applyEpochChanges(ctx, tx, column, changes, s.forUpdate+s.skipLocked)
		return err
	})
	return results, err
}

func (s *Store) changeEpochAlone(ctx context.Context, column epochColumn, change epochChange) (Coupon, error) {
	s.locked.add(lockKey{s.changes, change.id}) // so that many such coupons do not take every connection
	var results []couponResult
	err := s.transactOn(ctx, s.changes, change.id, func(tx *sqlx.Tx) (err error) {
		results, err = s.applyEpochChanges(ctx, tx, column, []epochChange{change}, s.forUpdate)
		return err
	})
	switch {
	case err != nil:
		return Coupon{}, err
	case errors.Is(results[0].err, errSkipped):
		return Coupon{}, ErrNoCoupon
	}
	return results[0].Coupon, results[0].err
}

func (s *Store) applyEpochChanges(ctx context.Context, tx *sqlx.Tx, column epochColumn, changes []epochChange, lock string) ([]couponResult, error) {
	ids := make([]int64, len(changes))
	for i, change := range changes {
		ids[i] = change.id
	}
	locked, err := s.couponsByID(ctx, tx, ids, lock)
	if err != nil {
		return nil, err
	}
	results := make([]couponResult, len(changes))
	var changed []*Coupon
	for i, change := range changes {
		result := &results[i]
		c, found := locked[change.id]
		if !found {
			result.err = errSkipped
			continue
		}
		delete(locked, change.id) // a second change to it goes in a later transaction
		result.Coupon = c
		result.err = change.apply(&result.Coupon)
		if result.err == nil {
			changed = append(changed, &result.Coupon)
		}
	}
	if len(changed) == 0 {
		return results, nil
	}
	return results, s.saveColumns(ctx, tx, changed, []statement{
		assign(string(column)+" = ", changed, column.of),
		assign("home = ", changed, func(c *Coupon) issuance.Text { return c.Home }),
	})
}
