package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

var errOtherHold = issuance.Refuse(issuance.HoldMismatch, "a different hold stands; read its reason, and then name its ID")

// PlaceHold puts the deployment on hold, unless it is already. Whoever has seen the
// revision that it returns knows of the hold.
func (s *Store) PlaceHold(ctx context.Context, reason string) (revision int64, err error) {
	err = s.transact(ctx, s.changes, func(tx *sqlx.Tx) (err error) {
		revision, err = s.placeHold(ctx, tx, reason)
		return err
	})
	return revision, err
}

func (s *Store) placeHold(ctx context.Context, tx *sqlx.Tx, reason string) (revision int64, _ error) {
	return s.nextRevision(ctx, tx, statement{
		text: "UPDATE deployment SET hold_id = ?, hold_reason = ?, held_at = ? WHERE hold_id IS NULL", args: []any{NewID(), reason, now()},
	})
}

// LiftHold lifts the hold with an ID. It does nothing if no hold stands, and refuses if
// another does. The marks that stand are excused, or the next gate to be recovered would
// place a new hold for the same loss.
func (s *Store) LiftHold(ctx context.Context, id string) (revision int64, err error) {
	err = s.transact(ctx, s.changes, func(tx *sqlx.Tx) (err error) {
		revision, err = s.nextRevision(ctx, tx)
		if err != nil {
			return err
		}
		var standing issuance.Text
		if err := tx.GetContext(ctx, &standing, "SELECT hold_id FROM deployment"); err != nil || standing == "" {
			return err
		}
		if string(standing) != id {
			return errOtherHold
		}
		if _, err := tx.ExecContext(ctx, "UPDATE deployment SET hold_id = NULL, hold_reason = NULL, held_at = NULL"); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, "UPDATE instances SET excused = TRUE WHERE marked_revision > 0")
		return err
	})
	return revision, err
}
