package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// barAfter is how long a coupon's audit runs before it shows its progress.
	barAfter  = time.Second
	waitEvery = 100 * time.Millisecond
	listPage  = 500
)

// ErrBroken means that an audit found a broken promise.
var ErrBroken = errors.New("a promise is broken")

// Command is `coupond audit`.
type Command struct {
	Gate  *gate.Gate
	Store *store.Store
	// Wait is how long each coupon's ledger is given to drain first.
	Wait          time.Duration
	Out, Progress io.Writer
}

// Run audits the coupon with an ID or key, or all for "", and prints a line for each.
func (c Command) Run(ctx context.Context, ref string) error {
	coupons, err := c.choose(ctx, ref)
	if err != nil {
		return err
	}
	var broken, unfinished int
	for _, coupon := range coupons {
		drained := c.Wait == 0 || c.drain(ctx, coupon.ID)
		r, err := c.audit(ctx, coupon.ID)
		if err != nil {
			return fmt.Errorf("coupon %d: %w", coupon.ID, err)
		}
		verdict := "ok"
		switch {
		case !r.OK:
			verdict, broken = "BROKEN", broken+1
		case r.Gate == GateRecovering && c.Gate.Topology() != redisconn.Embedded, !drained:
			verdict, unfinished = "unfinished", unfinished+1
		}
		fmt.Fprintf(c.Out, "coupon %d: %s (gate %s, total %d, holders %d, rows %d, pending %d, parked %d)\n",
			r.CouponID, verdict, r.Gate, r.Total, r.Holders, r.Rows, r.Pending, r.Parked)
		for _, problem := range r.Problems {
			fmt.Fprintln(c.Out, "  "+problem)
		}
	}
	switch {
	case broken > 0:
		return fmt.Errorf("%w in %d of %d coupons", ErrBroken, broken, len(coupons))
	case unfinished > 0:
		return fmt.Errorf("%d of %d coupons have a closed gate or did not drain; is an instance running?", unfinished, len(coupons))
	}
	return nil
}

func (c Command) choose(ctx context.Context, ref string) (coupons []store.Coupon, _ error) {
	if ref != "" {
		coupon, err := c.Store.Find(ctx, ref)
		return []store.Coupon{coupon}, err
	}
	for at := (issuance.Cursor{Limit: listPage}); ; {
		page, err := c.Store.Coupons(ctx, at)
		if coupons = append(coupons, page.Items...); err != nil || page.Next == 0 {
			return coupons, err
		}
		at.After = page.Next
	}
}

// drain reports whether a coupon's gate came to be open with an empty ledger.
func (c Command) drain(ctx context.Context, id int64) bool {
	if c.Gate.Topology() == redisconn.Embedded {
		return true // no instance is running, so there is no gate
	}
	for deadline := time.Now().Add(c.Wait); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(waitEvery) {
		coupon, err := c.Store.Coupon(ctx, id)
		if err != nil {
			continue
		}
		if info, err := c.Gate.Inspect(ctx, coupon.Coupon); coupon.Freed || err == nil && info.Open && info.OldestSerial == 0 {
			return true
		}
	}
	return false
}

func (c Command) audit(ctx context.Context, id int64) (Report, error) {
	var bar *progressbar.ProgressBar
	began := time.Now()
	auditor := Auditor{Gate: c.Gate, Store: c.Store, Progress: func(done, total int64) {
		if bar == nil && total > 0 && time.Since(began) > barAfter {
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(c.Progress), progressbar.OptionClearOnFinish(),
				progressbar.OptionSetDescription(fmt.Sprintf("coupon %d", id)), progressbar.OptionThrottle(barAfter/4))
		}
		if bar != nil {
			_ = bar.Set64(done)
		}
	}}
	r, err := auditor.Audit(ctx, id)
	if bar != nil {
		_ = bar.Finish()
	}
	return r, err
}
