package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"coupond/internal/rehearse"
)

// barSteps is how often the bar moves, so that drawing it does not slow the burst.
const barSteps = 200

type rehearseCmd struct {
	rehearse.Options `embed:""`
}

func (c *rehearseCmd) Run(e *env) error {
	rehearsal, err := rehearse.Start(e.ctx, c.Options)
	if err != nil {
		return err
	}
	fmt.Fprintf(e.stdout, "Coupon %d: stock %d, %d users, %d claims a second for %s.\n",
		rehearsal.CouponID, c.Stock, c.Users, c.Rate, c.Duration)
	failure := c.burstAndCheck(e, rehearsal)
	if err := rehearsal.Archive(e.ctx); err != nil {
		return errors.Join(failure, err)
	}
	fmt.Fprintf(e.stdout, "Archived coupon %d.\n", rehearsal.CouponID)
	return failure
}

func (c *rehearseCmd) burstAndCheck(e *env, rehearsal *rehearse.Rehearsal) error {
	bar := newClaimsBar(e.stdout, c.Claims())
	step := max(c.Claims()/barSteps, 1)
	result, err := rehearsal.Burst(e.ctx, func(done int64) {
		if done%step == 0 {
			_ = bar.Set64(done) // a bar that cannot be drawn is no reason to stop
		}
	})
	_ = bar.Finish()
	if err != nil {
		return err
	}
	printLatencies(e.stdout, result)

	found, err := rehearsal.Check(e.ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(e.stdout, "Winners: %d. Stored rows: %d, %.1f s after the burst.\n", found.Winners, found.Rows, found.After.Seconds())
	if err := found.Err(); err != nil {
		return err
	}
	fmt.Fprintln(e.stdout, "Every winner has a row with the serial that was shown.")
	return nil
}

// newClaimsBar returns a bar that stays out of logs: it is drawn only on a terminal.
func newClaimsBar(out io.Writer, claims int64) *progressbar.ProgressBar {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		out = io.Discard
	}
	return progressbar.NewOptions64(claims,
		progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("Claims"), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish())
}

func printLatencies(out io.Writer, result rehearse.Result) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\noutcome\tclaims\tp50 ms\tp99 ms\tmax ms\t\n")
	for _, outcome := range slices.Sorted(maps.Keys(result.Outcomes)) {
		latencies := result.Outcomes[outcome]
		fmt.Fprintf(table, "%s\t%d\t", outcome, latencies.Count())
		for _, percentile := range []float64{50, 99, 100} {
			fmt.Fprintf(table, "%.1f\t", latencies.Percentile(percentile).Seconds()*1000)
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush()
	fmt.Fprintln(out)
	if result.FirstErr != nil {
		fmt.Fprintf(out, "The first claim without an answer: %v\n", result.FirstErr)
	}
	if result.Unsent > 0 {
		fmt.Fprintf(out, "%d claims were never sent, because answers came too slowly for this rate and these connections.\n", result.Unsent)
	}
}
