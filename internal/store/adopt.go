package store

import (
	"context"

	"github.com/jmoiron/sqlx"
)

// RestoreGap is how far adopting a restored database moves its numbers ahead: further
// than they can have got since the backup.
const RestoreGap = 1_000_000

const restoredReason = "the database was restored from a backup, so wins, redeems and edits from after it may be missing"

// AdoptRestored takes a restored database back into service, on hold. Known is the
// furthest that it is known to have got. No number that may have been given out since
// the backup is given out again.
func (s *Store) AdoptRestored(ctx context.Context, known Ticks) error {
	if err := requireNoInstances(ctx, s.reads); err != nil {
		return err
	}
	own, err := s.Ticks(ctx)
	if err != nil {
		return err
	}
	// A backup that is restored a second time must also pass what followed the first.
	restores := max(own.Restores, known.Restores) + 1
	gap := RestoreGap * (restores - own.Restores)
	return s.transact(ctx, s.changes, func(tx *sqlx.Tx) error {
		err := execAll(ctx, tx,
			"DELETE FROM instances",
			"UPDATE counters SET value = "+digits(max(own.Count, known.Count))+" WHERE name = 'ticks'",
			"UPDATE counters SET value = value + "+digits(gap)+" WHERE name = 'history'",
			// The higher epoch has each gate recovered, which writes back the wins that it still has.
			"UPDATE coupons SET epoch = epoch + "+digits(gap)+", serial_floor = serial_floor + total_quantity + "+digits(gap)+" WHERE NOT freed",
			"UPDATE deployment SET restores = "+digits(restores)+", revision = revision + "+digits(gap)+", hold_id = NULL",
		)
		if err == nil {
			err = skipIDs(ctx, tx, gap)
		}
		if err == nil {
			_, err = s.placeHold(ctx, tx, restoredReason)
		}
		return err
	})
}

// skipIDs moves the next IDs of coupons and of history ahead. Adding a row and deleting
// it does that in every database, and inside a transaction.
func skipIDs(ctx context.Context, tx *sqlx.Tx, gap int64) error {
	for table, values := range map[string]string{
		"coupons": "(uid, name, total_quantity, access, paused, id) VALUES ('', '', 0, '', FALSE, ?)",
		"history": "(coupon_id, happened_at, action, position, id) VALUES (0, " + timeLiteral(now()) + ", '', 0, ?)",
	} {
		var last int64
		if err := tx.GetContext(ctx, &last, "SELECT COALESCE(MAX(id), 0) FROM "+table); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO "+table+" "+values, last+gap); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "DELETE FROM "+table+" WHERE id = ?", last+gap); err != nil {
			return err
		}
	}
	return nil
}

// AdoptCopy makes a copied database a deployment of its own, and returns its new ID. It
// then shares no Redis key, instance or Kafka topic with the original.
func (s *Store) AdoptCopy(ctx context.Context) (deployment string, _ error) {
	if err := requireNoInstances(ctx, s.reads); err != nil {
		return "", err
	}
	deployment = NewID()
	return deployment, s.transact(ctx, s.changes, func(tx *sqlx.Tx) error {
		if err := execAll(ctx, tx, "DELETE FROM instances", "DELETE FROM topics"); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE deployment SET id = ?, hold_id = NULL, hold_reason = NULL, held_at = NULL", deployment)
		return err
	})
}

func execAll(ctx context.Context, tx *sqlx.Tx, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
