package bench

import (
	"fmt"
	"io"
	"math"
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
