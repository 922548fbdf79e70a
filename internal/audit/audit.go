// Package audit compares a coupon's gate, ledger and store. It only reads, trusts
// no counter, and is right during a live drop: it judges the serials that were
// handed out before it began, and reads the ledger before the rows, which is the
// order in which an issuance leaves the one and reaches the other.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"math/big"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

// maxProblems is how many problems a report spells out.
const maxProblems = 20

// The values of [Report.Gate].
const (
	GateOpen       = "open"
	GateRecovering = "recovering"
	GateFreed      = "freed"
)

// Auditor audits coupons.
type Auditor struct {
	Gate  *gate.Gate
	Store *store.Store
	// Progress, if set, is told how many of the holders and rows have been read.
	Progress func(done, total int64)
}

// Audit audits one coupon.
func (a *Auditor) Audit(ctx context.Context, id int64) (Report, error) {
	c, err := a.Store.Coupon(ctx, id)
	if err != nil {
		return Report{}, err
	}
	r := Report{CouponID: id, Gate: GateFreed, Problems: []string{}}
	if !c.Freed {
		if err := a.compare(ctx, c.Coupon, &r); err != nil {
			return r, err
		}
	}
	if err := a.checkStore(ctx, &r); err != nil {
		return r, err
	}
	r.OK = len(r.Problems) == 0
	return r, nil
}

func (r *Report) problem(format string, args ...any) {
	switch {
	case len(r.Problems) < maxProblems:
		r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	case len(r.Problems) == maxProblems:
		r.Problems = append(r.Problems, "and more")
	}
}

func (a *Auditor) checkStore(ctx context.Context, r *Report) error {
	n, err := a.Store.Recount(ctx, r.CouponID)
	if err != nil {
		return err
	}
	r.Total, r.Rows = n.Total, n.Rows
	if n.Rows > n.Total {
		r.problem("oversold: %d rows for a total of %d", n.Rows, n.Total)
	}
	if n.Rows != n.Counter {
		r.problem("issued_quantity is %d, but there are %d rows", n.Counter, n.Rows)
	}
	if r.Parked, err = a.Store.CountDeadLetters(ctx, r.CouponID); r.Parked > 0 {
		r.problem("%d parked issuances have no row, and may have been shown; see: coupond dead-letters list", r.Parked)
	}
	return err
}

// compare fills in what the gate says, provided that it stays open in one epoch.
func (a *Auditor) compare(ctx context.Context, c *issuance.Coupon, r *Report) error {
	r.Gate = GateRecovering
	before, err := a.Gate.Inspect(ctx, c)
	if err != nil || !before.Open {
		return err
	}
	pass := &comparison{Auditor: a, coupon: c, info: before, report: *r, ledger: map[int64]issuance.Issuance{}}
	for _, step := range []func(context.Context) error{pass.readLedger, pass.checkHolders, pass.checkRows} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	after, err := a.Gate.Inspect(ctx, c)
	if err != nil || !after.Open || after.Epoch != before.Epoch {
		return err
	}
	*r = pass.report
	r.Gate, r.Holders = GateOpen, before.Holders
	if pass.highestRow > after.Serial {
		r.problem("the store has serial %d, which the gate has not reached", pass.highestRow)
	}
	if before.Holders > before.Total {
		r.problem("oversold: the gate has %d holders for a total of %d", before.Holders, before.Total)
	}
	if before.Version == c.Version && before.LoweredAt == 0 && before.Total != c.Total {
		r.problem("the gate's total is %d, and the store's %d", before.Total, c.Total)
	}
	return nil
}

// comparison is one pass over a coupon. Its memory is the ledger, and a bit a serial.
type comparison struct {
	*Auditor
	coupon *issuance.Coupon
	info   gate.Info
	report Report

	ledger     map[int64]issuance.Issuance
	held       big.Int // bit n is set if the gate has a holder of serial n
	highestRow int64
	done       int64
}

func (c *comparison) advance(n int) {
	if c.done += int64(n); c.Progress != nil {
		c.Progress(min(c.done, 2*c.info.Holders), 2*c.info.Holders)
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
		byUser, err := c.Store.IssuancesOf(ctx, c.coupon.ID, users)
		if err != nil {
			return err
		}
		for _, h := range holders {
			c.checkHolder(h, byUser[h.UserID])
		}
		c.advance(len(holders))
	}
	return nil
}

func (c *comparison) checkHolder(h, row issuance.Issuance) {
	if h.Serial < 1 || h.Serial > c.info.Serial {
		return
	}
	again := c.held.Bit(int(h.Serial)) == 1 // a scan may repeat a holder
	c.held.SetBit(&c.held, int(h.Serial), 1)
	switch {
	case row == h:
	case row.Serial != 0:
		c.report.problem("user %q holds %s in the gate, and %s in the store", h.UserID, describe(h), describe(row))
	case c.ledger[h.Serial] != h:
		c.report.problem("lost: serial %d of user %q is in neither the ledger nor the store", h.Serial, h.UserID)
	case !again:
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
			if c.highestRow = row.Serial; row.Serial > c.info.Serial {
				return nil
			}
			if pending, ok := c.ledger[row.Serial]; ok && pending.UserID != row.UserID {
				c.report.problem("serial %d is user %q's in the ledger, and user %q's in the store", row.Serial, pending.UserID, row.UserID)
			} else if row.Serial < 1 || c.held.Bit(int(row.Serial)) == 0 {
				c.report.problem("the gate does not know serial %d of user %q", row.Serial, row.UserID)
			}
		}
		c.advance(len(rows))
	}
	return nil
}
