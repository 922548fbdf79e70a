package store

import (
	"context"
	"fmt"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// purgeChunk is how many rows one transaction deletes.
const purgeChunk = 2000

// purgedTables are what a purge empties, each with the columns that tell one coupon's
// rows apart. Issuances go first, since the others gain rows only while there is one.
var purgedTables = []struct{ name, key string }{
	{"issuances", "serial"},
	{"releases", "user_id, order_id"},
	{"history", "position"},
}

// Unfinished is the error of a coupon whose rows are still needed. It says why.
type Unfinished string

func (u Unfinished) Error() string { return string(u) }

// CheckFinished returns [Unfinished] unless nothing can happen to a coupon's issuances
// any more. A redeemed one counts until it expires, since a release would give it back.
func (s *Store) CheckFinished(ctx context.Context, c Coupon) error {
	switch {
	case c.Purged:
		return nil
	case !c.Archived:
		return Unfinished("it is not archived")
	case !c.Freed:
		return Unfinished("it is archived, but no instance has freed its gate yet")
	}
	parked, err := s.CountDeadLetters(ctx, c.ID)
	if err != nil {
		return err
	}
	if parked > 0 {
		return Unfinished("it has dead letters")
	}
	at := now()
	for holdings, err := range s.AllHoldings(ctx, c.ID) {
		if err != nil {
			return err
		}
		for _, h := range holdings {
			if h.Status == issuance.StatusRevoked || h.ExpiresAt.Reached(at) {
				continue
			}
			if h.ExpiresAt == 0 {
				return Unfinished(fmt.Sprintf("serial %d never expires", h.Serial))
			}
			return Unfinished(fmt.Sprintf("serial %d is valid until %s", h.Serial, h.ExpiresAt))
		}
	}
	return nil
}

// HasRows reports whether a purge would find anything of a coupon to delete.
func (s *Store) HasRows(ctx context.Context, couponID int64) (has bool, _ error) {
	for _, table := range purgedTables {
		err := s.reads.GetContext(ctx, &has, "SELECT EXISTS (SELECT 1 FROM "+table.name+" WHERE coupon_id = ?)", couponID)
		if err != nil || has {
			return has, err
		}
	}
	return false, nil
}

// Purge deletes the issuances, releases and history of a coupon that has passed
// [Store.CheckFinished], and returns how many rows that was. The coupon keeps its own row
// and its count. It is marked first, so that no write brings a row back, and so that
// the audit passes however far the purge gets.
func (s *Store) Purge(ctx context.Context, couponID int64) (deleted int64, _ error) {
	_, err := s.change(ctx, couponID, func(_ *sqlx.Tx, c *Coupon) ([]statement, error) {
		if !c.Freed {
			return nil, Unfinished("its gate is not freed")
		}
		return []statement{{text: "UPDATE coupons SET purged = TRUE WHERE id = ?", args: []any{couponID}}}, nil
	})
	if err != nil {
		return 0, err
	}
	for _, table := range purgedTables {
		for rows := int64(purgeChunk); rows >= purgeChunk; deleted += rows {
			err := s.transactOn(ctx, s.changes, couponID, func(tx *sqlx.Tx) (err error) {
				rows, err = execCount(ctx, tx, fmt.Sprintf(s.deleteChunk, table.name, table.key, couponID, purgeChunk))
				return err
			})
			if err != nil {
				return deleted, err
			}
		}
	}
	return deleted, nil
}
