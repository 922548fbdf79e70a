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
// issuance, or would oversell, is parked, and the rest go on. A batch that has to wait
// long for a lock fails with [issuance.ErrLocked].
//
// Nearly every batch is wholly new, so it is first sent without reading the store,
// and the unique keys catch the rare one that is not. Repeats come in streaks, and
// from what is read back from Redis, so then the reading is done first.
func (s *Store) Write(ctx context.Context, entries []*issuance.Entry) (_ Written, err error) {
	level := precheckNone
	isReadBack := slices.ContainsFunc(entries, func(e *issuance.Entry) bool { return e.Fence != 0 })
	if isReadBack || s.repeating.Load() {
		level = precheckSerials
	}
	for range conflictTries {
		var p *plan
		p, err = s.plan(ctx, entries, level)
		if err != nil {
			return Written{}, err
		}
		if len(p.inserts)+len(p.letters) > 0 {
			err = s.commit(ctx, p)
		}
		if err == nil {
			if isReadBack && p.New > 0 {
				s.repeating.Store(true) // a queue may still bring the same
			} else if !isReadBack {
				s.repeating.Store(p.hasRepeats)
			}
			return p.Written, nil
		}
		if !errors.Is(err, errConflict) && !s.isDuplicate(err) {
			break
		}
		level = min(level+1, precheckUsers)
	}
	return Written{}, err
}

// commit applies a plan in a transaction. If that meets a lock and has several coupons,
// there is no telling which of them is locked.
func (s *Store) commit(ctx context.Context, p *plan) error {
	apply := func(tx *sqlx.Tx) error { return s.apply(ctx, tx, p) }
	if ids := slices.Collect(maps.Keys(p.coupons)); len(ids) == 1 {
		return s.tryOn(ctx, s.batches, ids[0], apply)
	}
	return s.tryTransaction(ctx, s.batches, apply)
}

// apply carries out a plan. It locks the coupons last, so that writers of one busy
// coupon insert side by side and take turns only to commit. The plan is checked against
// the coupons only once it has been carried out, which saves a round trip under their locks.
func (s *Store) apply(ctx context.Context, tx *sqlx.Tx, p *plan) (err error) {
	p.Parked, err = s.park(ctx, tx, p.letters)
	if err != nil {
		return err
	}
	statements, locked := s.inserts(p.inserts), make(map[int64]counters, len(p.coupons))
	if len(p.coupons) > 0 {
		statements = append(statements, s.readCounters(slices.Collect(maps.Keys(p.coupons)), s.forUpdate, locked))
	}
	if p.New > 0 {
		statements = append(statements, s.addToCounters(p.coupons))
	}
	if err := s.execAll(ctx, tx, statements...); s.isOversold(err) {
		return errConflict
	} else if err != nil {
		return err
	}
	for id, planned := range p.coupons {
		if !planned.fits(locked[id]) {
			return errConflict
		}
	}
	for id, planned := range p.coupons {
		if !planned.invalidatesGate(locked[id]) {
			continue
		}
		// A higher epoch closes the gate, and so starts a recovery.
		epoch := max(locked[id].Epoch, planned.highestParkedEpoch) + 1
		if err := s.setEpoch(ctx, tx, id, epoch); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) setEpoch(ctx context.Context, tx *sqlx.Tx, id, epoch int64) error {
	_, err := s.nextRevision(ctx, tx, statement{text: "UPDATE coupons SET epoch = ?, revision = " + lastRevision + " WHERE id = ?", args: []any{epoch, id}})
	return err
}

func (s *Store) insert(ctx context.Context, tx *sqlx.Tx, runs []insertRun) error {
	return s.execAll(ctx, tx, s.inserts(runs)...)
}

// inserts writes numbers and times into the statements themselves, which is several
// times cheaper than binding them. Users' text is always bound.
func (s *Store) inserts(runs []insertRun) (statements []statement) {
	const head = "INSERT INTO issuances (coupon_id, serial, user_id, issued_at, expires_at) VALUES "
	query, users := []byte(head), []any(nil)
	flush := func() {
		statements = append(statements, statement{text: strings.TrimSuffix(string(query), ","), args: users})
		query, users = query[:len(head)], nil
	}
	for _, r := range runs {
		before := "(" + digits(r.CouponID) + ","
		after := ",?," + timeLiteral(r.IssuedAt) + "," + timeLiteral(r.ExpiresAt) + "),"
		for i := r.from; i < r.to; i++ {
			query = append(query, before...)
			query = strconv.AppendInt(query, r.FirstSerial+int64(i), 10)
			query = append(query, after...)
			users = append(users, r.Users[i])
			if len(users) == s.insertRows {
				flush()
			}
		}
	}
	if len(users) > 0 {
		flush()
	}
	return statements
}

// addToCounters updates all the coupons in one statement, with a case for each
// number of new rows.
func (s *Store) addToCounters(coupons map[int64]*couponPlan) statement {
	byRows := map[int64][]int64{}
	for id, planned := range coupons {
		if planned.rows > 0 {
			byRows[planned.rows] = append(byRows[planned.rows], id)
		}
	}
	var cases strings.Builder
	var all []int64
	for rows, ids := range byRows {
		cases.WriteString(" WHEN id IN " + idList(ids) + " THEN " + digits(rows))
		all = append(all, ids...)
	}
	return statement{text: "UPDATE coupons" + s.byPrimaryKey + " SET issued_quantity = issued_quantity + CASE" + cases.String() + " END WHERE id IN " + idList(all)}
}

// counters is what the writer needs to know of a coupon. They are zero for an
// unknown one.
type counters struct {
	ID  int64  `db:"id"`
	UID string `db:"uid"`
	// Room is how many more rows the total allows.
	Room        int64 `db:"room"`
	Epoch       int64 `db:"epoch"`
	LoadedEpoch int64 `db:"load_epoch"`
	Purged      bool  `db:"purged"`
}

// readCounters returns a statement that reads some coupons' counters into byID.
func (s *Store) readCounters(ids []int64, lock string, byID map[int64]counters) statement {
	return statement{
		text: "SELECT id, uid, total_quantity - issued_quantity AS room, epoch, load_epoch, purged FROM coupons" +
			s.byPrimaryKey + " WHERE id IN " + idList(ids) + " ORDER BY id" + lock,
		scan: intoStruct(func(row counters) { byID[row.ID] = row }),
	}
}

func idList(ids []int64) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = digits(id)
	}
	return "(" + strings.Join(texts, ",") + ")"
}
