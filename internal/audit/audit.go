// Package audit compares a coupon's gate, ledger and store. It changes no
// issuance, and trusts no counter.
//
// It is right during a live drop, because it judges only the serials that were handed
// out before it began, and reads the ledger before the rows. An issuance leaves the
// ledger only once it has a row, so it cannot be missed in both.
package audit

import (
	"context"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

// Auditor audits coupons.
type Auditor struct {
	Gate  *gate.Gate
	Store *store.Store
	// StoreOnly is for a data folder that no instance is serving, and so has no gates.
	StoreOnly bool
	// Progress, if set, is told how many of the holders have been compared.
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
	if r.Gate == GateRecovering && !a.StoreOnly {
		r.addProblem(notCompared)
	}
	r.OK = len(r.Problems) == 0
	return r, nil
}

func (a *Auditor) checkStore(ctx context.Context, r *Report) error {
	n, err := a.Store.Recount(ctx, r.CouponID)
	if err != nil {
		return err
	}
	r.Total, r.Rows = n.Total, n.Rows
	if n.Rows > n.Total {
		r.addProblem("oversold: %d rows for a total of %d", n.Rows, n.Total)
	}
	if n.Rows > n.Counter || n.Rows < n.Counter && !n.Purged {
		r.addProblem("issued_quantity is %d, but there are %d rows", n.Counter, n.Rows)
	}
	r.Parked, err = a.Store.CountDeadLetters(ctx, r.CouponID)
	if err != nil {
		return err
	}
	if r.Parked > 0 {
		r.addProblem("%d parked issuances have no row, and may have been shown; see: coupond dead-letters list", r.Parked)
	}
	head, err := a.Store.Head(ctx)
	if head.Stands() {
		r.addProblem("the deployment is on hold %s: %s", head.ID, head.Reason)
	}
	return err
}

// compare adds the gate's side to the report. If the gate is closed, or is recovered
// meanwhile, it reports the gate as recovering and adds nothing else.
func (a *Auditor) compare(ctx context.Context, c *issuance.Coupon, r *Report) error {
	r.Gate = GateRecovering
	before, err := a.Gate.Inspect(ctx, c)
	if err != nil || !before.Open {
		return err
	}
	pass := &comparison{
		Auditor: a, coupon: c, info: before, report: *r, ledger: map[int64]issuance.Issuance{}, pending: map[int64]bool{},
	}
	for _, step := range []func(context.Context) error{pass.readLedger, pass.checkRows, pass.checkHolders} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	after, err := a.Gate.Inspect(ctx, c)
	if err != nil || !after.Open || after.Epoch != before.Epoch {
		return err
	}
	*r = pass.report
	r.Gate, r.Holders, r.Pending = GateOpen, before.Holders, int64(len(pass.pending))
	if pass.highestRow > after.Serial {
		r.addProblem("the store has serial %d, which the gate has not reached", pass.highestRow)
	}
	if pass.revokesDiffer != "" && after.HoldersVersion == before.HoldersVersion {
		r.addProblem("user %q is revoked in only one of the gate and the store", pass.revokesDiffer)
	}
	if before.Holders > before.Total {
		r.addProblem("oversold: the gate has %d holders for a total of %d", before.Holders, before.Total)
	}
	if before.Version == c.Version && before.Total != c.Total {
		r.addProblem("the gate's total is %d, and the store's %d", before.Total, c.Total)
	}
	return nil
}
