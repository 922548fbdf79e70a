package rehearse

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"coupond/internal/client"
	"coupond/internal/load"
)

// barSteps is how often the bar moves, so that drawing it does not slow the burst.
const barSteps = 200

// progress is a bar that stays out of logs: it is drawn only on a terminal.
type progress struct {
	bar         *progressbar.ProgressBar
	done, every int64
}

func newProgress(out io.Writer, claims int64) *progress {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		out = io.Discard
	}
	return &progress{every: max(claims/barSteps, 1), bar: progressbar.NewOptions64(claims,
		progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("Claims"), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish())}
}

func (p *progress) step() {
	if p.done++; p.done%p.every == 0 {
		_ = p.bar.Set64(p.done) // a bar that cannot be drawn is no reason to stop
	}
}

func (p *progress) end() { _ = p.bar.Finish() }

func printLatencies(out io.Writer, result load.Result) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\noutcome\tclaims\tp50 ms\tp99 ms\tmax ms\t\n")
	for _, outcome := range slices.Sorted(maps.Keys(result.Outcomes)) {
		tally := result.Outcomes[outcome]
		if outcome == load.OK {
			outcome = client.Issued
		}
		fmt.Fprintf(table, "%s\t%d\t", outcome, tally.Count())
		for _, percentile := range []float64{50, 99, 100} {
			fmt.Fprintf(table, "%.1f\t", tally.Percentile(percentile).Seconds()*1000)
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
