package bench

import (
	"math"
	"slices"
	"time"
)

// sample is how many wins had been answered and stored, some time into a trial.
type sample struct {
	at           time.Duration
	wins, stored int64
}

// timeline is the samples of a trial, in order, from its start until it was drained
// or given up on.
type timeline []sample

// first returns the first sample that fits, or else the last.
func (t timeline) first(fits func(sample) bool) sample {
	if i := slices.IndexFunc(t, fits); i >= 0 {
		return t[i]
	}
	return t[len(t)-1]
}

// backlog averages over a part of the window, because batches make it saw up and down.
func (t timeline) backlog(from, to time.Duration) float64 {
	var sum, count float64
	for _, s := range t {
		if s.at >= from && s.at <= to {
			sum += float64(max(s.wins-s.stored, 0))
			count++
		}
	}
	return math.Round(sum / count)
}

// addStorage adds the figures about rows, for a load that lasted for window.
func (f figures) addStorage(t timeline, window time.Duration) {
	last := t[len(t)-1]
	if last.wins == 0 {
		return
	}
	lastRow := t.first(func(s sample) bool { return s.stored >= last.wins })
	windowEnd := t.first(func(s sample) bool { return s.at >= window })
	// A burst's rows can all be stored early, and the idle rest is not writing time.
	busy := t.first(func(s sample) bool { return s.at >= min(lastRow.at, window) })
	f[colRows] = float64(busy.stored) / busy.at.Seconds()

	if last.stored >= last.wins {
		f[colLastRow] = lastRow.at.Seconds()
	} else if written := last.stored - windowEnd.stored; written > 0 {
		// The rate since the load ended is the one at which the rest would be written.
		rate := float64(written) / (last.at - windowEnd.at).Seconds()
		f[colLastRowCalc] = last.at.Seconds() + float64(last.wins-last.stored)/rate
	}

	fifth := window / 5
	f[colBacklogMiddle], f[colBacklogEnd] = t.backlog(2*fifth, 3*fifth), t.backlog(4*fifth, window)
	if windowEnd.wins > 0 {
		winsBetween := float64(windowEnd.wins) * 2 / 5
		f[colBacklogGrowth] = 100 * (f[colBacklogEnd] - f[colBacklogMiddle]) / winsBetween
	}
}
