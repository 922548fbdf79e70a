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

// MarkLoaded records that the gate is being loaded with the rows that are there now, in the
// given epoch. It returns the coupon and its highest serial.
// A row of an earlier epoch that arrives later raises the epoch again, since the gate may not know of it.
func (s *Store) MarkLoaded(ctx context.Context, id, epoch int64) (c Coupon, serial int64, err error) {
	c, err = s.change(ctx, id, func(tx *sqlx.Tx, c Coupon) error {
		if c.Epoch != epoch {
			return ErrMoved
		}
		c.LoadedEpoch = epoch
		return tx.GetContext(ctx, &serial, "SELECT COALESCE(MAX(serial), 0) FROM issuances WHERE coupon_id = ?", id)
	})
	return c, serial, err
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

// nextRevision locks the deployment's row until the commit, so revisions commit in order.
func nextRevision(ctx context.Context, tx *sqlx.Tx) (revision int64, err error) {
	if _, err := tx.ExecContext(ctx, "UPDATE deployment SET revision = revision + 1"); err != nil {
		return 0, err
	}
	err = tx.GetContext(ctx, &revision, "SELECT revision FROM deployment")
	return revision, err
}

// Revision returns the ID of the deployment that the database now holds, and its
// latest revision.
func (s *Store) Revision(ctx context.Context) (deployment string, revision int64, err error) {
	err = s.heartbeat.QueryRowContext(ctx, "SELECT id, revision FROM deployment").Scan(&deployment, &revision)
	return deployment, revision, err
}

// ChangedSince returns up to limit coupons that changed after a revision, in order.
func (s *Store) ChangedSince(ctx context.Context, revision int64, limit int) ([]Coupon, error) {
	return queryCoupons(ctx, s.heartbeat, "WHERE revision > ? ORDER BY revision LIMIT ?", revision, limit)
}
