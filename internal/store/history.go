package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

func record(ctx context.Context, tx *sqlx.Tx, e issuance.Event) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO history (coupon_id, happened_at, action, user_id, order_id, reason, changes) VALUES (?, ?, ?, ?, ?, ?, ?)",
		e.CouponID, now(), string(e.Action), e.UserID, e.OrderID, e.Reason, null(string(e.Changes)))
	return err
}

// History returns a page of a coupon's events, oldest first: all, or one user's.
func (s *Store) History(ctx context.Context, couponID int64, user string, cursor issuance.Cursor) (_ issuance.Page[issuance.Event], err error) {
	query, args := "SELECT id, happened_at, action, user_id, order_id, reason, changes FROM history WHERE coupon_id = ? AND id > ?", []any{couponID, cursor.After}
	if user != "" {
		query, args = query+" AND user_id = ?", append(args, user)
	}
	rows, err := s.reads.QueryContext(ctx, query+" ORDER BY id LIMIT ?", append(args, cursor.Limit+1)...)
	if err != nil {
		return issuance.Page[issuance.Event]{}, err
	}
	defer rows.Close()
	var events []issuance.Event
	for rows.Next() {
		e := issuance.Event{CouponID: couponID}
		var user, order, reason issuance.Text
		if err := rows.Scan(&e.ID, (*moment)(&e.At), &e.Action, &user, &order, &reason, &e.Changes); err != nil {
			return issuance.Page[issuance.Event]{}, err
		}
		e.UserID, e.OrderID, e.Reason = user, order, reason
		events = append(events, e)
	}
	return page(events, cursor, func(e issuance.Event) int64 { return e.ID }), rows.Err()
}
