package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// DeadLetter is an issuance that the store had to refuse, or a message that could
// not be read as issuances.
type DeadLetter struct {
	ID       int64            `db:"id"`
	ParkedAt issuance.Instant `db:"parked_at"`
	Reason   string           `db:"reason"`
	// These are set for an issuance.
	issuance.Issuance
	CouponUID string
	Epoch     int64
	// These are set for a message.
	Source  string
	Payload []byte `db:"payload"`
}

// deadLetterRow is a dead letter as it is stored. It shadows the fields that are NULL
// for the other kind of letter.
type deadLetterRow struct {
	DeadLetter
	Fingerprint string          `db:"fingerprint"`
	CouponID    issuance.Number `db:"coupon_id"`
	CouponUID   issuance.Text   `db:"coupon_uid"`
	Epoch       issuance.Number `db:"epoch"`
	Serial      issuance.Number `db:"serial"`
	UserID      issuance.Text   `db:"user_id"`
	Source      issuance.Text   `db:"source"`
}

var (
	deadLetterColumns = columnsOf[deadLetterRow]()
	selectDeadLetters = deadLetterColumns.selectFrom("dead_letters")
	insertDeadLetters = deadLetterColumns.without("id").insertInto("dead_letters")
)

// newRow returns the row that parks d now.
func (d DeadLetter) newRow() deadLetterRow {
	d.ParkedAt = now()
	d.Reason = strings.ToValidUTF8(d.Reason, "\uFFFD")
	return deadLetterRow{
		DeadLetter: d, Fingerprint: d.fingerprint(),
		CouponID: issuance.Number(d.CouponID), CouponUID: issuance.Text(d.CouponUID), Epoch: issuance.Number(d.Epoch),
		Serial: issuance.Number(d.Serial), UserID: issuance.Text(d.UserID), Source: issuance.Text(d.Source),
	}
}

func (r deadLetterRow) letter() DeadLetter {
	d := r.DeadLetter
	d.CouponID, d.CouponUID, d.Epoch = int64(r.CouponID), string(r.CouponUID), int64(r.Epoch)
	d.Serial, d.UserID, d.Source = int64(r.Serial), string(r.UserID), string(r.Source)
	return d
}

// fingerprint makes parking the same thing again a no-op.
func (d DeadLetter) fingerprint() string {
	identity := fmt.Appendf(nil, "%d %q %d %d %q %q ", d.CouponID, d.CouponUID, d.Epoch, d.Serial, d.UserID, d.Source)
	return fmt.Sprintf("%x", sha256.Sum256(append(identity, d.Payload...)))
}

// park stores dead letters, and returns how many of them were new.
func (s *Store) park(ctx context.Context, db sqlx.ExecerContext, letters []DeadLetter) (int, error) {
	const rowsAtOnce = 200
	parked := 0
	for chunk := range slices.Chunk(letters, rowsAtOnce) {
		rows := make([]deadLetterRow, len(chunk))
		for i, d := range chunk {
			rows[i] = d.newRow()
		}
		query, args, err := sqlx.Named(insertDeadLetters, rows)
		if err != nil {
			return 0, err
		}
		added, err := execCount(ctx, db, query+s.orNothing, args...)
		if err != nil {
			return 0, err
		}
		parked += int(added)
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
	var rows []deadLetterRow
	err := s.reads.SelectContext(ctx, &rows, selectDeadLetters+"WHERE id > ? ORDER BY id LIMIT ?", cursor.After, cursor.Limit+1)
	var letters []DeadLetter
	for _, row := range rows {
		letters = append(letters, row.letter())
	}
	return page(letters, cursor, func(d DeadLetter) int64 { return d.ID }), err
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
