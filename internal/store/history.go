package store

import (
	"context"
	"log/slog"
	"time"

	"github.com/jmoiron/sqlx"

	"coupond/internal/pace"
	"coupond/issuance"
)

// A row of history gets its id when it is inserted, so a lower id may commit later, and
// a reader that followed ids would pass it by. Readers follow its position instead,
// which it gets after its commit. That is the ID that they are shown.

const (
	// numberChunk is how many events one transaction numbers.
	numberChunk = 1000
	// numberEvery is how often events are numbered when nobody reads them.
	numberEvery = time.Second
)

var (
	eventColumns = columnsOf[issuance.Event]().without("id")
	selectEvents = append(columns{"position AS id"}, eventColumns...).selectFrom("history")
	insertEvent  = append(columns{"position"}, eventColumns...).insertInto("history")
)

// newEvent is a row for insertEvent, whose position is 0.
type newEvent struct {
	issuance.Event
	Position int64 `db:"position"`
}

// recording returns the statement that adds events to history, as of now.
func recording(events ...issuance.Event) ([]statement, error) {
	rows := make([]newEvent, len(events))
	for i, e := range events {
		e.At = now()
		rows[i] = newEvent{Event: e}
	}
	return appendInsert(nil, insertEvent, rows)
}

// History returns a page of a coupon's events, oldest first: one user's, or all for "".
func (s *Store) History(ctx context.Context, couponID int64, user string, cursor issuance.Cursor) (issuance.Page[issuance.Event], error) {
	if err := s.numberHistory(ctx); err != nil {
		return issuance.Page[issuance.Event]{}, issuance.NotChanged(err)
	}
	query, args := selectEvents+"WHERE coupon_id = ? AND position > ?", []any{couponID, cursor.After}
	if user != "" {
		query += " AND user_id = ?"
		args = append(args, user)
	}
	var events []issuance.Event
	err := s.reads.SelectContext(ctx, &events, query+" ORDER BY position LIMIT ?", append(args, cursor.Limit+1)...)
	return page(events, cursor, func(e issuance.Event) int64 { return e.ID }), err
}

// KeepHistoryNumbered numbers events until ctx ends, so that no reader finds a backlog.
func (s *Store) KeepHistoryNumbered(ctx context.Context, log *slog.Logger) error {
	log = pace.Throttle(log)
	pace.Every(ctx, numberEvery, func(ctx context.Context) {
		if err := s.numberHistory(ctx); err != nil && ctx.Err() == nil {
			log.Warn("could not number new history events", "error", err)
		}
	})
	return nil
}

// numberHistory gives a position to every event that has been committed. Positions are
// given under the lock of a counter's row, so they commit in order. Recording an event
// never touches that row, and so waits for nobody.
func (s *Store) numberHistory(ctx context.Context) error {
	var more bool
	err := s.reads.GetContext(ctx, &more, "SELECT EXISTS (SELECT 1 FROM history WHERE position = 0)")
	for more && err == nil {
		err = s.transact(ctx, s.changes, func(tx *sqlx.Tx) error {
			var last int64
			if err := tx.GetContext(ctx, &last, "SELECT value FROM counters WHERE name = 'history'"+s.forUpdate); err != nil {
				return err
			}
			// This read locks nothing, and comes after the lock so that it sees what the
			// last holder numbered.
			var ids []int64
			err := tx.SelectContext(ctx, &ids, "SELECT id FROM history WHERE position = 0 ORDER BY id LIMIT ?", numberChunk)
			more = len(ids) == numberChunk
			if err != nil || len(ids) == 0 {
				return err
			}
			shift := last + 1 - ids[0]
			if _, err := tx.ExecContext(ctx, "UPDATE history"+s.byPrimaryKey+" SET position = id + ? WHERE id IN "+idList(ids), shift); err != nil {
				return err
			}
			_, err = tx.ExecContext(ctx, "UPDATE counters SET value = ? WHERE name = 'history'", ids[len(ids)-1]+shift)
			return err
		})
	}
	return err
}
