package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

var (
	eventColumns = columnsOf[issuance.Event]()
	selectEvents = eventColumns.selectFrom("history")
	insertEvent  = append(eventColumns.without("id"), "position").insertInto("history")
)

// record adds an event to history, as of now.
func record(ctx context.Context, tx *sqlx.Tx, e issuance.Event) error {
	e.At = now()
	_, err := tx.NamedExecContext(ctx, insertEvent, struct {
		issuance.Event
		Position int64 `db:"position"`
	}{Event: e})
	return err
}

// History returns a page of a coupon's events, oldest first: one user's, or all for "".
func (s *Store) History(ctx context.Context, couponID int64, user string, cursor issuance.Cursor) (issuance.Page[issuance.Event], error) {
	query, args := selectEvents+"WHERE coupon_id = ? AND id > ?", []any{couponID, cursor.After}
	if user != "" {
		query += " AND user_id = ?"
		args = append(args, user)
	}
	var events []issuance.Event
	err := s.reads.SelectContext(ctx, &events, query+" ORDER BY id LIMIT ?", append(args, cursor.Limit+1)...)
	return page(events, cursor, func(e issuance.Event) int64 { return e.ID }), err
}
