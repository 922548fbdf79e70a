package store

import (
	"context"
	"maps"
	"slices"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

var (
	insertHoldings = holdingColumns.insertInto("issuances")
	// What the claim decided never changes.
	statusColumns = holdingColumns.without(columnsOf[issuance.Issuance]()...)

	releaseColumns = columnsOf[release]()
	insertReleases = releaseColumns.insertInto("releases")
)

// release is an order that may no longer redeem an issuance.
type release struct {
	CouponID int64         `db:"coupon_id"`
	UserID   issuance.Text `db:"user_id"`
	OrderID  issuance.Text `db:"order_id"`
}

func releaseOf(asked issuance.Event) release {
	return release{asked.CouponID, asked.UserID, asked.OrderID}
}

func keyOf(asked issuance.Event) userKey { return userKey{asked.CouponID, string(asked.UserID)} }

// transitionBatch is the rows that some transitions have locked, as they leave them.
type transitionBatch struct {
	rows     holdingsByKey
	released map[release]bool

	// These are still to be saved.
	changedRows holdingsByKey
	releases    []release
	events      []newEvent
}

// applyTransitions locks the rows, decides each transition in order, and saves those that
// change something together with their events. That takes two round trips for any number.
func (s *Store) applyTransitions(ctx context.Context, tx *sqlx.Tx, asked []issuance.Event, lock string) ([]transitioned, error) {
	b := &transitionBatch{rows: holdingsByKey{}, released: map[release]bool{}, changedRows: holdingsByKey{}}
	keys := make([]userKey, len(asked))
	for i, one := range asked {
		keys[i] = keyOf(one)
	}
	// Releases are read second. They are added only under their row's lock, so none is missed.
	if err := s.execAll(ctx, tx, s.selectByKeys(keys, lock, b.rows.add), s.selectReleases(keys, b.released)); err != nil {
		return nil, err
	}
	results, at := make([]transitioned, len(asked)), now()
	for i, one := range asked {
		one.At = at
		results[i] = b.decide(one)
	}
	saves, err := b.saves(s.dialect)
	if err != nil {
		return nil, err
	}
	return results, s.execAll(ctx, tx, saves...)
}

// selectReleases returns a statement that notes the released orders of some issuances.
func (s *Store) selectReleases(keys []userKey, released map[release]bool) statement {
	where, args := whereKeyIn(keys)
	return statement{
		text: releaseColumns.selectFrom("releases") + s.byPrimaryKey + where, args: args,
		scan: intoStruct(func(r release) { released[r] = true }),
	}
}

func (b *transitionBatch) decide(asked issuance.Event) transitioned {
	key, order := keyOf(asked), releaseOf(asked)
	before, found := b.rows[key]
	if !found {
		return transitioned{refusal: ErrNotIssued}
	}
	var result transitioned
	switch asked.Action {
	case issuance.ActionRedeem:
		result.Holding, result.refusal = before.Redeem(string(asked.OrderID), b.released[order], asked.At)
	case issuance.ActionRelease:
		result.Holding = before.Release(string(asked.OrderID))
	default:
		result.Holding, result.refusal = before.Revoke()
	}
	result.changed = result.Holding != before
	if result.changed {
		b.rows[key], b.changedRows[key] = result.Holding, result.Holding
		b.events = append(b.events, newEvent{Event: asked})
	}
	if asked.Action == issuance.ActionRelease && !b.released[order] {
		b.released[order], b.releases = true, append(b.releases, order)
		if !result.changed {
			asked.Action = issuance.ActionBar
			b.events = append(b.events, newEvent{Event: asked})
		}
	}
	return result
}

// saves returns the statements that save the batch. The rows all exist, so their INSERT
// only updates: it is the one statement that gives many rows each a value of its own.
func (b *transitionBatch) saves(d dialect) ([]statement, error) {
	saves, err := appendInsert(nil, insertHoldings+statusColumns.orUpdate(d), slices.Collect(maps.Values(b.changedRows)))
	if err == nil {
		saves, err = appendInsert(saves, insertReleases, b.releases)
	}
	if err == nil {
		saves, err = appendInsert(saves, insertEvent, b.events)
	}
	return saves, err
}
