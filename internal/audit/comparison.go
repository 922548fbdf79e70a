package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"coupond/internal/gate"
	"coupond/issuance"
)

// comparison is one pass over a coupon. It keeps the ledger in memory, and a page of rows.
type comparison struct {
	*Auditor
	coupon *issuance.Coupon
	info   gate.Info
	report Report

	// ledger has, by serial, the ledger's issuances but for those that have been matched.
	ledger map[int64]issuance.Issuance
	// matched counts the rows whose holder is the same in the gate.
	matched int64
	// pending has the serials of the holders without a row. A scan may repeat a holder.
	pending    map[int64]bool
	highestRow int64
	done       int64
	// revokesDiffer is a user who is revoked in only one of gate and store, or "".
	revokesDiffer string
}

func (c *comparison) addProgress(n int) {
	c.done += int64(n)
	if c.Progress != nil {
		c.Progress(min(c.done, c.info.Holders), c.info.Holders)
	}
}

func (c *comparison) readLedger(ctx context.Context) error {
	for page, err := range c.Gate.Ledger(ctx, c.coupon) {
		if err != nil {
			return err
		}
		for _, e := range page {
			if e.FirstSerial > c.info.Serial {
				return nil
			}
			for i := range e.Users {
				c.ledger[e.FirstSerial+int64(i)] = e.Issuance(i)
			}
		}
	}
	return nil
}

// checkRows makes sure that the gate knows of each row, and would not let its user win again.
func (c *comparison) checkRows(ctx context.Context) error {
	for rows, err := range c.Store.AllHoldings(ctx, c.coupon.ID) {
		if err != nil {
			return err
		}
		holders, err := c.Gate.HoldersAmong(ctx, c.coupon, usersOf(rows, func(row issuance.Holding) string { return row.UserID }))
		if err != nil {
			return err
		}
		for i, row := range rows {
			c.highestRow = row.Serial
			if row.Serial > c.info.Serial {
				return nil
			}
			c.checkRow(row, holders[i])
		}
		c.addProgress(len(rows))
	}
	return nil
}

func (c *comparison) checkRow(row issuance.Holding, holder gate.Holder) {
	switch entered, inLedger := c.ledger[row.Serial]; {
	case inLedger && entered.UserID != row.UserID:
		c.report.addProblem("serial %d is user %q's in the ledger, and user %q's in the store", row.Serial, entered.UserID, row.UserID)
	case row.Serial < 1 || holder.Serial != row.Serial:
		c.report.addProblem("the gate does not know serial %d of user %q", row.Serial, row.UserID)
	case holder.Issuance == row.Issuance:
		c.matched++
		delete(c.ledger, row.Serial)
		c.compareRevokes(holder, row)
	}
}

// checkHolders makes sure that each holder has its row, or is still in the ledger.
//
// If the holders whom the rows and the ledger have led to are as many as the gate had,
// it has no others. So only a gate that has others is scanned, to name them.
func (c *comparison) checkHolders(ctx context.Context) error {
	inLedger, err := c.holdersInLedger(ctx)
	if err != nil {
		return err
	}
	now, err := c.Gate.Inspect(ctx, c.coupon)
	if err != nil {
		return err
	}
	// A locked change may have added a holder, who would make up for one that is missing.
	if now.HoldersVersion == c.info.HoldersVersion && c.matched+int64(len(inLedger)) == c.info.Holders {
		return c.checkInStore(ctx, inLedger)
	}
	for holders, err := range c.Gate.Holders(ctx, c.coupon) {
		if err != nil {
			return err
		}
		if err := c.checkInStore(ctx, holders); err != nil {
			return err
		}
	}
	return nil
}

// holdersInLedger returns the holders who are as the rest of the ledger has them.
func (c *comparison) holdersInLedger(ctx context.Context) ([]gate.Holder, error) {
	entered := slices.Collect(maps.Values(c.ledger))
	holders, err := c.Gate.HoldersAmong(ctx, c.coupon, usersOf(entered, func(one issuance.Issuance) string { return one.UserID }))
	if err != nil {
		return nil, err
	}
	var same []gate.Holder
	for i, holder := range holders {
		if holder.Issuance == entered[i] {
			same = append(same, holder)
		}
	}
	return same, nil
}

func (c *comparison) checkInStore(ctx context.Context, holders []gate.Holder) error {
	byUser, err := c.Store.HoldingsOf(ctx, c.coupon.ID, usersOf(holders, func(h gate.Holder) string { return h.UserID }))
	if err != nil {
		return err
	}
	for _, holder := range holders {
		c.checkHolder(holder, byUser[holder.UserID])
	}
	return nil
}

func (c *comparison) checkHolder(holder gate.Holder, stored issuance.Holding) {
	switch h, row := holder.Issuance, stored.Issuance; {
	case h.Serial < 1 || h.Serial > c.info.Serial:
	case row == h:
		c.compareRevokes(holder, stored)
	case row.Serial != 0:
		c.report.addProblem("user %q holds %s in the gate, and %s in the store", h.UserID, describe(h), describe(row))
	case c.ledger[h.Serial] != h:
		c.report.addProblem("lost: serial %d of user %q is in neither the ledger nor the store", h.Serial, h.UserID)
	default:
		c.pending[h.Serial] = true
	}
}

func (c *comparison) compareRevokes(holder gate.Holder, row issuance.Holding) {
	if holder != gate.HolderOf(row) {
		c.revokesDiffer = row.UserID
	}
}

func usersOf[T any](items []T, userOf func(T) string) []string {
	users := make([]string, len(items))
	for i, item := range items {
		users[i] = userOf(item)
	}
	return users
}

func describe(i issuance.Issuance) string {
	return fmt.Sprintf("serial %d (issued %s, expires %s)", i.Serial, i.IssuedAt, cmp.Or(i.ExpiresAt.String(), "never"))
}
