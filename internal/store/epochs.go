package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// RaiseEpoch gives a coupon an epoch above both its own and the given one. Every
// instance that learns of it stops trusting the gate.
func (s *Store) RaiseEpoch(ctx context.Context, id, above int64) (Coupon, error) {
	return s.change(ctx, id, func(_ *sqlx.Tx, c Coupon) error {
		c.Epoch = max(c.Epoch, above) + 1
		return nil
	})
}

// BeginRecovery is [Store.RaiseEpoch] for a recovery that will load the gate into a
// home. If that is a new one, the coupon has none until then.
func (s *Store) BeginRecovery(ctx context.Context, id, above int64, home issuance.Text) (Coupon, error) {
	return s.change(ctx, id, func(_ *sqlx.Tx, c Coupon) error {
		c.Epoch = max(c.Epoch, above) + 1
		if c.Home != home {
			c.Home = ""
		}
		return nil
	})
}

// MarkLoaded records that the gate is being loaded with the rows that are there now, in
// the given epoch and home. It returns the coupon and the serial that new ones follow.
// A row of an earlier epoch that arrives later raises the epoch again, since the gate may not know of it.
func (s *Store) MarkLoaded(ctx context.Context, id, epoch int64, home issuance.Text) (c Coupon, serial int64, err error) {
	c, err = s.change(ctx, id, func(tx *sqlx.Tx, c Coupon) (err error) {
		if c.Epoch != epoch {
			return ErrMoved
		}
		c.LoadedEpoch, c.Home = epoch, home
		serial, err = highestSerial(ctx, tx, id)
		return err
	})
	return c, max(serial, c.SerialFloor), err
}

// HighestSerial returns the highest that a row of a coupon has, or 0.
func (s *Store) HighestSerial(ctx context.Context, id int64) (int64, error) {
	return highestSerial(ctx, s.reads, id)
}

func highestSerial(ctx context.Context, db sqlx.QueryerContext, id int64) (serial int64, err error) {
	err = sqlx.GetContext(ctx, db, &serial, "SELECT COALESCE(MAX(serial), 0) FROM issuances WHERE coupon_id = ?", id)
	return serial, err
}

// Free records that an archived coupon no longer needs its gate, provided that the
// store is still at the gate's epoch and has a row for each of its holders.
func (s *Store) Free(ctx context.Context, from *issuance.Coupon, holders int64) (Coupon, error) {
	return s.change(ctx, from.ID, func(_ *sqlx.Tx, c Coupon) error {
		if !c.Archived || c.Epoch != from.Epoch || c.Issued != holders {
			return ErrMoved
		}
		c.Freed = true
		return nil
	})
}
