package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// conflictTries is how often a batch is planned again at once when other writers
// keep getting in first.
const conflictTries = 6

// errConflict means that the store is not as the plan assumed.
var errConflict = errors.New("the batch met rows or a coupon that it did not expect")

// Written reports one batch.
type Written struct {
	// Results has the result of each entry.
	Results []issuance.WriteResult
	// New counts the rows that were added, and Parked the dead letters.
	New, Parked int
}

// Write stores entries in one transaction: their rows, and one update of the
// counters. A repeated issuance changes nothing. One that clashes with a different
// issuance, or would oversell, is parked, and the rest go on.
//
// Nearly every batch is wholly new, so it is first sent without a look at the
// store, and the keys catch the rare one that is not.
func (s *Store) Write(ctx context.Context, entries []*issuance.Entry) (_ Written, err error) {
	level := precheckNone
	if s.repeating.Load() || slices.ContainsFunc(entries, func(e *issuance.Entry) bool { return e.Fence != 0 }) {
		level = precheckSerials
	}
	for range conflictTries {
		var p *plan
		if p, err = s.plan(ctx, entries, level); err != nil {
			return Written{}, err
		}
		if len(p.runs)+len(p.letters) > 0 {
			err = s.transact(ctx, s.batches, func(tx *sqlx.Tx) error { return s.apply(ctx, tx, p) })
		}
		if err == nil {
			s.repeating.Store(p.repeats)
			return p.Written, nil
		}
		if !errors.Is(err, errConflict) && !s.isDuplicate(err) {
			break
		}
		level = min(level+1, precheckUsers)
	}
	return Written{}, err
}

// apply locks the coupons last, so that writers of one hot coupon insert side
// by side and queue only to commit.
func (s *Store) apply(ctx context.Context, tx *sqlx.Tx, p *plan) (err error) {
	if err := s.insert(ctx, tx, p.runs); err != nil {
		return err
	}
	if p.Parked, err = s.park(ctx, tx, p.letters); err != nil {
		return err
	}
	counts, err := readCounts(ctx, tx, slices.Collect(maps.Keys(p.effects)), s.forUpdate)
	if err != nil {
		return err
	}
	for id, effect := range p.effects {
		if !effect.fits(counts[id]) {
			return errConflict
		}
	}
	if err := addToCounters(ctx, tx, p.effects); err != nil {
		return err
	}
	for id, effect := range p.effects {
		if !effect.invalidatesGate(counts[id]) {
			continue
		}
		revision, err := nextRevision(ctx, tx)
		if err != nil {
			return err
		}
		epoch := max(counts[id].Epoch, effect.parkedEpoch) + 1
		if _, err := tx.ExecContext(ctx, "UPDATE coupons SET epoch = ?, revision = ? WHERE id = ?", epoch, revision, id); err != nil {
			return err
		}
	}
	return nil
}

// insert writes numbers and times into the statement itself, which is several
// times cheaper than binding them. Users' text is always bound.
func (s *Store) insert(ctx context.Context, tx *sqlx.Tx, runs []run) error {
	const head = "INSERT INTO issuances (coupon_id, serial, user_id, issued_at, expires_at) VALUES "
	query, users := []byte(head), []any(nil)
	flush := func() (err error) {
		if len(users) > 0 {
			_, err = tx.ExecContext(ctx, string(query[:len(query)-1]), users...)
		}
		query, users = query[:len(head)], users[:0]
		return err
	}
	for _, r := range runs {
		before := "(" + digits(r.CouponID) + ","
		after := ",?," + timeLiteral(r.IssuedAt) + "," + timeLiteral(r.ExpiresAt) + "),"
		for i := r.from; i < r.to; i++ {
			query = append(strconv.AppendInt(append(query, before...), r.FirstSerial+int64(i), 10), after...)
			if users = append(users, r.Users[i]); len(users) == s.insertRows {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	return flush()
}

func addToCounters(ctx context.Context, tx *sqlx.Tx, effects map[int64]*effect) error {
	byRows := map[int64][]int64{}
	for id, effect := range effects {
		if effect.rows > 0 {
			byRows[effect.rows] = append(byRows[effect.rows], id)
		}
	}
	if len(byRows) == 0 {
		return nil
	}
	var cases strings.Builder
	var all []int64
	for rows, ids := range byRows {
		cases.WriteString(" WHEN id IN " + idList(ids) + " THEN " + digits(rows))
		all = append(all, ids...)
	}
	_, err := tx.ExecContext(ctx, "UPDATE coupons SET issued_quantity = issued_quantity + CASE"+cases.String()+" END WHERE id IN "+idList(all))
	return err
}

// count is what the writer needs to know of a coupon. An unknown coupon has the
// zero count.
type count struct {
	ID                       int64
	UID                      string
	Room, Epoch, LoadedEpoch int64
}

func readCounts(ctx context.Context, db sqlx.QueryerContext, ids []int64, lock string) (map[int64]count, error) {
	counts := make(map[int64]count, len(ids))
	if len(ids) == 0 {
		return counts, nil
	}
	var rows []count
	err := sqlx.SelectContext(ctx, db, &rows, `SELECT id, uid, total_quantity - issued_quantity AS room, epoch,
		loaded_epoch AS loadedepoch FROM coupons WHERE id IN `+idList(ids)+" ORDER BY id"+lock)
	for _, row := range rows {
		counts[row.ID] = row
	}
	return counts, err
}

func idList(ids []int64) string {
	list := []byte{'('}
	for _, id := range ids {
		list = append(strconv.AppendInt(list, id, 10), ',')
	}
	list[len(list)-1] = ')'
	return string(list)
}
