package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// DeadLetter is an issuance that the store had to refuse, or a message that could
// not be read as issuances.
type DeadLetter struct {
	ID       int64
	ParkedAt issuance.Instant
	Reason   string
	// These are set for an issuance.
	issuance.Issuance
	CouponUID string
	Epoch     int64
	// These are set for a message.
	Source  string
	Payload []byte
}

// fingerprint makes parking the same thing again a no-op.
func (d *DeadLetter) fingerprint() string {
	identity := fmt.Appendf(nil, "%d %q %d %d %q %q ", d.CouponID, d.CouponUID, d.Epoch, d.Serial, d.UserID, d.Source)
	return fmt.Sprintf("%x", sha256.Sum256(append(identity, d.Payload...)))
}

// park returns how many of the letters were new.
func (s *Store) park(ctx context.Context, db sqlx.ExecerContext, letters []DeadLetter) (parked int, _ error) {
	const rowsAtOnce, row = 200, "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?),"
	for len(letters) > 0 {
		n := min(len(letters), rowsAtOnce)
		var args []any
		for _, d := range letters[:n] {
			args = append(args, d.fingerprint(), now(), strings.ToValidUTF8(d.Reason, "\uFFFD"), null(d.CouponID), null(d.CouponUID), null(d.Epoch),
				null(d.Serial), null(d.UserID), moment(d.IssuedAt), moment(d.ExpiresAt), null(d.Source), d.Payload)
		}
		rows, err := affect(ctx, db, `INSERT INTO dead_letters (fingerprint, parked_at, reason, coupon_id, coupon_uid, epoch, serial,
			user_id, issued_at, expires_at, source, payload) VALUES `+strings.TrimSuffix(strings.Repeat(row, n), ",")+s.orNothing, args...)
		if err != nil {
			return 0, err
		}
		parked, letters = parked+int(rows), letters[n:]
	}
	return parked, nil
}

// ParkMessage keeps a message that cannot be written, and reports whether it is new.
func (s *Store) ParkMessage(ctx context.Context, source string, payload []byte, reason string) (bool, error) {
	parked, err := s.park(ctx, s.batches, []DeadLetter{{Source: source, Payload: payload, Reason: fmt.Sprintf("%.2000s", reason)}})
	return parked > 0, err
}

// DeadLetters returns a page of dead letters, oldest first.
func (s *Store) DeadLetters(ctx context.Context, cursor issuance.Cursor) (issuance.Page[DeadLetter], error) {
	rows, err := s.reads.QueryContext(ctx, `SELECT id, parked_at, reason, COALESCE(coupon_id, 0), COALESCE(coupon_uid, ''),
		COALESCE(epoch, 0), COALESCE(serial, 0), COALESCE(user_id, ''), issued_at, expires_at, COALESCE(source, ''), payload
		FROM dead_letters WHERE id > ? ORDER BY id LIMIT ?`, cursor.After, cursor.Limit+1)
	if err != nil {
		return issuance.Page[DeadLetter]{}, err
	}
	defer rows.Close()
	var letters []DeadLetter
	for rows.Next() {
		var d DeadLetter
		if err := rows.Scan(&d.ID, (*moment)(&d.ParkedAt), &d.Reason, &d.CouponID, &d.CouponUID, &d.Epoch, &d.Serial,
			&d.UserID, (*moment)(&d.IssuedAt), (*moment)(&d.ExpiresAt), &d.Source, &d.Payload); err != nil {
			return issuance.Page[DeadLetter]{}, err
		}
		letters = append(letters, d)
	}
	return page(letters, cursor, func(d DeadLetter) int64 { return d.ID }), rows.Err()
}

// CountDeadLetters counts the dead letters of one coupon, or with 0 all of them.
func (s *Store) CountDeadLetters(ctx context.Context, couponID int64) (n int64, err error) {
	if couponID == 0 {
		err = s.reads.GetContext(ctx, &n, "SELECT COUNT(*) FROM dead_letters")
	} else {
		err = s.reads.GetContext(ctx, &n, "SELECT COUNT(*) FROM dead_letters WHERE coupon_id = ?", couponID)
	}
	return n, err
}

// DeleteDeadLetter deletes a dead letter that has been dealt with.
func (s *Store) DeleteDeadLetter(ctx context.Context, id int64) error {
	_, err := s.changes.ExecContext(ctx, "DELETE FROM dead_letters WHERE id = ?", id)
	return err
}
