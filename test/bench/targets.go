package bench

import (
	"fmt"
	"io"
	"math"

	"coupond/test/bench/baseline"
)

// finding is one figure, with the target that it is held to if it has one.
type finding struct {
	what   string
	value  float64
	unit   string
	target target
}

// target is a bound. The zero value is no target.
type target struct {
	side  int // +1 if the value should be at least bound, -1 if at most
	bound float64
}

func atLeast(bound float64) target { return target{+1, bound} }
func atMost(bound float64) target  { return target{-1, bound} }

// report prints what measure found, even if it then failed.
func (r *Rig) report(title string, measure func() ([]finding, error)) error {
	r.logf("%s", title)
	findings, err := measure()
	printFindings(r.out, title, findings)
	if err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}
	return nil
}

// printFindings leaves out what was not measured.
func printFindings(w io.Writer, title string, findings []finding) {
	t := table{title: title, rows: [][]string{{"measure", "result", "target", "verdict"}}}
	for _, f := range findings {
		if math.IsNaN(f.value) {
			continue
		}
		var target, verdict string
		if f.target.side != 0 {
			target, verdict = "≥ ", "met"
			if f.target.side < 0 {
				target = "≤ "
			}
			target += number(f.target.bound) + f.unit
			if (f.value-f.target.bound)*float64(f.target.side) < 0 {
				verdict = "MISSED"
			}
		}
		t.rows = append(t.rows, []string{f.what, number(f.value) + f.unit, target, verdict})
	}
	t.print(w)
}

// lookup returns a figure at the strategy's fastest pool size, or NaN if it was not measured.
func lookup(rows []row, connections int, workload, strategy string, c column) float64 {
	var best figures
	for _, r := range rows {
		if r.connections == connections && r.workload == workload && r.strategy.name == strategy &&
			(best == nil || r.figures[colAnswers] > best[colAnswers]) {
			best = r.figures
		}
	}
	return best.get(c)
}

func targets(rows []row, connections int) []finding {
	of := func(workload, strategy string, c column) float64 {
		return lookup(rows, connections, workload, strategy, c)
	}
	against := func(workload, strategy string, c column) float64 {
		return of(workload, coupond, c) / of(workload, strategy, c)
	}
	kafkaShare := func(workload string) float64 { return 100 / against(workload, coupondKafka, colAnswers) }
	return []finding{
		{"sell-out answers, against per-request", against(sellOut, baseline.PerRequest, colAnswers), "x", atLeast(2)},
		{"sell-out answers, against textbook", against(sellOut, baseline.Textbook, colAnswers), "x", atLeast(4)},
		{"sell-out answers, against no-op", 100 * against(sellOut, baseline.NoOp, colAnswers), "%", atLeast(80)},
		{"all-win answers, against per-request", against(allWin, baseline.PerRequest, colAnswers), "x", atLeast(1.5)},
		{"all-win answers, against per-request (stretch)", against(allWin, baseline.PerRequest, colAnswers), "x", atLeast(2)},
		{"all-win stored rows, against per-request", against(allWin, baseline.PerRequest, colRows), "x", atLeast(50)},
		{
			"all-win stored rows, against no-op's answers",
			100 * of(allWin, coupond, colRows) / of(allWin, baseline.NoOp, colAnswers), "%", atLeast(55),
		},
		{"all-win backlog growth, as a share of wins", of(allWin, coupond, colBacklogGrowth), "%", atMost(5)},
		{"burst p99 of wins, against textbook", against(burst, baseline.Textbook, colWinP99), "x", atMost(0.5)},
		{"burst p99 of wins", of(burst, coupond, colWinP99), " ms", atMost(26)},
		{"sell-out answers, kafka against channel", kafkaShare(sellOut), "%", atLeast(70)},
		{"all-win answers, kafka against channel", kafkaShare(allWin), "%", atLeast(70)},
	}
}
