package bench

import (
	"math"
	"slices"
	"time"

	"coupond/test/load"
)

// The refusals that the benchmarks expect.
const (
	soldOut       = "SOLD_OUT"
	alreadyIssued = "ALREADY_ISSUED"
	notStarted    = "NOT_STARTED"
	ended         = "ENDED"
	paused        = "PAUSED"
	queueFull     = "QUEUE_FULL"
)

// column is one measure of a trial. Its value is its heading.
type column string

const (
	colAnswers       column = "answers/s"
	colRows          column = "rows/s"
	colSeconds       column = "seconds"
	colCoupons       column = "coupons"
	colCommits       column = "commits"
	colReads         column = "reads/s"
	colP50           column = "p50 ms"
	colP99           column = "p99 ms"
	colAlone         column = "alone ms"
	colFollowUpP99   column = "follow-up p99 ms"
	colWinP50        column = "win p50 ms"
	colWinP99        column = "win p99 ms"
	colSoldOutP50    column = "sold out p50 ms"
	colSoldOutP99    column = "sold out p99 ms"
	colRepeatP50     column = "repeat p50 ms"
	colRepeatP99     column = "repeat p99 ms"
	colErrors        column = "errors"
	colLastRow       column = "last row s"
	colLastRowCalc   column = "last row s (calculated)"
	colBacklogMiddle column = "backlog middle"
	colBacklogEnd    column = "backlog end"
	colBacklogGrowth column = "backlog growth %"
	colServerCPU     column = "server µs"
	colRedisCPU      column = "Redis µs"
	colMySQLCPU      column = "MySQL µs"
	colKafkaCPU      column = "Kafka µs"
	colGeneratorCPU  column = "generator µs"
	colRSS           column = "RSS MB"
	colRelayCPU      column = "relay µs"
	colRedisPing     column = "Redis ping ms"
	colMySQLPing     column = "MySQL ping ms"
	colLargeSeconds  column = "seconds at --holders"
	colCostGrowth    column = "growth of the time a holder"
	colWins          column = "wins"
	colCounter       column = "counter"
	colOversold      column = "oversold"
	colLost          column = "lost wins"
)

// columns is the order in which they are printed.
var columns = []column{
	colAnswers, colRows, colSeconds, colLargeSeconds, colCostGrowth, colCoupons, colReads, colCommits, colAlone, colP50, colP99,
	colWinP50, colWinP99, colSoldOutP50, colSoldOutP99, colRepeatP50, colRepeatP99, colFollowUpP99,
	colErrors, colLastRow, colLastRowCalc, colBacklogMiddle, colBacklogEnd, colBacklogGrowth,
	colServerCPU, colRedisCPU, colMySQLCPU, colKafkaCPU, colRelayCPU, colGeneratorCPU, colRSS, colRedisPing, colMySQLPing,
	colWins, colCounter, colOversold, colLost,
}

// figures are what a trial measured. A column that does not apply is absent.
type figures map[column]float64

// get returns NaN for an absent column, so that no ratio can be made of it.
func (f figures) get(c column) float64 {
	if value, ok := f[c]; ok {
		return value
	}
	return math.NaN()
}

// addAnswers counts only claims that were decided: refusing to work is not speed.
func (f figures) addAnswers(result load.Result) {
	f[colAnswers], f[colErrors] = 0, float64(result.Sent()+result.Unsent)
	for outcome, percentiles := range map[string][2]column{
		load.OK:       {colWinP50, colWinP99},
		soldOut:       {colSoldOutP50, colSoldOutP99},
		alreadyIssued: {colRepeatP50, colRepeatP99},
	} {
		if tally := result.Outcomes[outcome]; tally.Count() > 0 {
			f[colAnswers] += tally.PerSecond
			f[colErrors] -= float64(tally.Count())
			f[percentiles[0]] = milliseconds(tally.Percentile(50))
			f[percentiles[1]] = milliseconds(tally.Percentile(99))
		}
	}
	if tally := result.FollowUps[load.OK]; tally.Count() > 0 {
		f[colFollowUpP99] = milliseconds(tally.Percentile(99))
	}
	f[colErrors] += otherThan(load.OK, result.FollowUps)
}

// addOutcome is addAnswers for requests that should all have the one outcome. Its rate runs
// to the last reply, since a slow request can take a good part of the plan's duration.
func (f figures) addOutcome(result load.Result, outcome string) {
	tally := result.Outcomes[outcome]
	f[colAnswers] = float64(tally.Count()) / result.Elapsed.Seconds()
	f[colErrors] = otherThan(outcome, result.Outcomes)
	if tally.Count() > 0 {
		f[colP50], f[colP99] = milliseconds(tally.Percentile(50)), milliseconds(tally.Percentile(99))
	}
}

func otherThan(outcome string, outcomes load.Outcomes) float64 {
	return float64(outcomes.Count() - outcomes[outcome].Count())
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// summarise takes the median of each column, but the worst of those that report
// errors or a broken promise, which no median may hide.
func summarise(rounds []figures) figures {
	summary := figures{}
	for _, c := range columns {
		var values []float64
		for _, round := range rounds {
			if value := round.get(c); !math.IsNaN(value) {
				values = append(values, value)
			}
		}
		switch {
		case len(values) == 0:
		case c == colErrors || c == colOversold || c == colLost:
			summary[c] = slices.Max(values)
		default:
			summary[c] = median(values)
		}
	}
	return summary
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// medianSeconds returns how long do takes, as the median of that many calls.
func medianSeconds(calls int, do func() error) (float64, error) {
	seconds := make([]float64, calls)
	for i := range seconds {
		start := time.Now()
		if err := do(); err != nil {
			return 0, err
		}
		seconds[i] = time.Since(start).Seconds()
	}
	return median(seconds), nil
}

// interleave takes the measures in turn, round after round, so that a slow minute
// falls on all of them alike. It returns the median of each.
func interleave(rounds int, measures ...func() (float64, error)) ([]float64, error) {
	values := make([][]float64, len(measures))
	for range rounds {
		for i, measure := range measures {
			value, err := measure()
			if err != nil {
				return nil, err
			}
			values[i] = append(values[i], value)
		}
	}
	medians := make([]float64, len(measures))
	for i := range medians {
		medians[i] = median(values[i])
	}
	return medians, nil
}
