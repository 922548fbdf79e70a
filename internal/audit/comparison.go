package audit

import (
	"cmp"
	"context"
	"fmt"
	"math/big"

	"coupond/internal/gate"
	"coupond/issuance"
)

// comparison is one pass over a coupon. It keeps the ledger in memory, and one bit for each serial.
type comparison struct {
	*Auditor
	coupon *issuance.Coupon
	info   gate.Info
	report Report

	ledger     map[int64]issuance.Issuance
	held       big.Int // bit n is set if the gate has a holder of serial n
	highestRow int64
	done       int64
	// revokesDiffer is a user who is revoked in only one of gate and store, or "".
	revokesDiffer string
}

func (c *comparison) addProgress(n int) {
	c.done += int64(n)
	if c.Progress != nil {
		total := 2 * c.info.Holders // each is read once from the gate and once from the store
		c.Progress(min(c.done, total), total)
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

// checkHolders makes sure that each holder has its row, or is still in the ledger.
func (c *comparison) checkHolders(ctx context.Context) error {
	for holders, err := range c.Gate.Holders(ctx, c.coupon) {
		if err != nil {
			return err
		}
		users := make([]string, len(holders))
		for i, h := range holders {
			users[i] = h.UserID
		}
		byUser, err := c.Store.HoldingsOf(ctx, c.coupon.ID, users)
		if err != nil {
			return err
		}
		for _, h := range holders {
			c.checkHolder(h, byUser[h.UserID])
		}
		c.addProgress(len(holders))
	}
	return nil
}

func (c *comparison) checkHolder(holder gate.Holder, stored issuance.Holding) {
	h, row := holder.Issuance, stored.Issuance
	if h.Serial < 1 || h.Serial > c.info.Serial {
		return
	}
	repeated := c.held.Bit(int(h.Serial)) == 1 // a scan may repeat a holder
	c.held.SetBit(&c.held, int(h.Serial), 1)
	switch {
	case row == h:
		if holder != gate.HolderOf(stored) {
			c.revokesDiffer = h.UserID
		}
	case row.Serial != 0:
		c.report.addProblem("user %q holds %s in the gate, and %s in the store", h.UserID, describe(h), describe(row))
	case c.ledger[h.Serial] != h:
		c.report.addProblem("lost: serial %d of user %q is in neither the ledger nor the store", h.Serial, h.UserID)
	case !repeated:
		c.report.Pending++
	}
}

func describe(i issuance.Issuance) string {
	return fmt.Sprintf("serial %d (issued %s, expires %s)", i.Serial, i.IssuedAt, cmp.Or(i.ExpiresAt.String(), "never"))
}

// checkRows makes sure that the gate knows of each row, and would not let its user win again.
func (c *comparison) checkRows(ctx context.Context) error {
	for rows, err := range c.Store.AllHoldings(ctx, c.coupon.ID) {
		if err != nil {
			return err
		}
		for _, row := range rows {
			c.highestRow = row.Serial
			if row.Serial > c.info.Serial {
				return nil
			}
			if pending, ok := c.ledger[row.Serial]; ok && pending.UserID != row.UserID {
				c.report.addProblem("serial %d is user %q's in the ledger, and user %q's in the store", row.Serial, pending.UserID, row.UserID)
			} else if row.Serial < 1 || c.held.Bit(int(row.Serial)) == 0 {
				c.report.addProblem("the gate does not know serial %d of user %q", row.Serial, row.UserID)
			}
		}
		c.addProgress(len(rows))
	}
	return nil
}
