package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"coupond/internal/audit"
	"coupond/internal/server"
	"coupond/internal/store"
)

// barAfter is how long a coupon's audit runs before it shows its progress.
const barAfter = time.Second

var errBroken = errors.New("a promise is broken")

type auditCmd struct {
	ID          string               `arg:"" optional:"" help:"ID or key of one coupon. Without it, all are audited."`
	Wait        bool                 `help:"Let the ledger drain, and a closed gate open, first."`
	WaitTimeout time.Duration        `default:"2m" help:"How long --wait may take for one coupon."`
	Servers     server.ServersConfig `embed:""`
}

func (c *auditCmd) Run(e *env) error {
	servers, err := server.Open(e.ctx, c.Servers, store.Existing, e.log)
	if err != nil {
		return err
	}
	defer servers.Close()
	auditor := audit.Auditor{Gate: servers.Gate, Store: servers.Store, StoreOnly: servers.Embedded()}
	ids, err := auditor.Coupons(e.ctx, c.ID)
	if err != nil {
		return err
	}

	var broken, unfinished int
	for _, id := range ids {
		drained := true
		if c.Wait && c.WaitTimeout != 0 {
			drained = auditor.AwaitDrained(e.ctx, id, c.WaitTimeout)
		}
		report, err := auditWithBar(e, auditor, id)
		if err != nil {
			return fmt.Errorf("coupon %d: %w", id, err)
		}
		switch {
		case report.Broken():
			broken++
			printReport(e.stdout, "BROKEN", report)
		case !drained || !report.OK:
			unfinished++
			printReport(e.stdout, "unfinished", report)
		default:
			printReport(e.stdout, "ok", report)
		}
	}
	switch {
	case broken > 0:
		return fmt.Errorf("%w in %d of %d coupons", errBroken, broken, len(ids))
	case unfinished > 0:
		return fmt.Errorf("%d of %d coupons have a closed gate or did not drain; is an instance running?", unfinished, len(ids))
	}
	return nil
}

func auditWithBar(e *env, auditor audit.Auditor, id int64) (audit.Report, error) {
	var bar *progressbar.ProgressBar
	began := time.Now()
	auditor.Progress = func(done, total int64) {
		if bar == nil && total > 0 && time.Since(began) > barAfter {
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(e.stderr), progressbar.OptionClearOnFinish(),
				progressbar.OptionSetDescription(fmt.Sprintf("coupon %d", id)), progressbar.OptionThrottle(barAfter/4))
		}
		if bar != nil {
			_ = bar.Set64(done)
		}
	}
	report, err := auditor.Audit(e.ctx, id)
	if bar != nil {
		_ = bar.Finish()
	}
	return report, err
}

func printReport(out io.Writer, verdict string, r audit.Report) {
	fmt.Fprintf(out, "coupon %d: %s (gate %s, total %d, holders %d, rows %d, pending %d, parked %d)\n",
		r.CouponID, verdict, r.Gate, r.Total, r.Holders, r.Rows, r.Pending, r.Parked)
	for _, problem := range r.Problems {
		fmt.Fprintln(out, "  "+problem)
	}
}
