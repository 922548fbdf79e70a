package bench

import (
	"cmp"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/bench/baseline"
	"coupond/test/load"
)

func TestASummaryTakesMediansButNeverHidesABrokenPromise(t *testing.T) {
	assert.Equal(t, figures{colAnswers: 20, colRows: 3, colLost: 7}, summarise([]figures{
		{colAnswers: 900, colRows: 2, colLost: 0, colRSS: math.NaN()},
		{colAnswers: 10, colRows: 4, colLost: 7},
		nil, // a trial that failed
		{colAnswers: 20, colLost: 0},
	}))
}

func TestDriftBeyondATenthIsFlagged(t *testing.T) {
	assert.NotContains(t, drift(trial{}, 100, 109), "WARNING")
	for _, last := range []float64{111, 89, math.NaN()} {
		assert.Contains(t, drift(trial{}, 100, last), "WARNING")
	}
}

// steady is a second of 1,000 wins, stored at the given rate and watched for two seconds.
func steady(rowsPerSecond int64) timeline {
	var line timeline
	for ms := int64(0); ms <= 2000; ms += 10 {
		wins := min(ms, 1000)
		line = append(line, sample{time.Duration(ms) * time.Millisecond, wins, min(wins, ms*rowsPerSecond/1000)})
	}
	return line
}

func TestStorageFigures(t *testing.T) {
	keepingUp, lagging := figures{}, figures{}
	keepingUp.addStorage(steady(5000), time.Second)
	assert.Equal(t, figures{colRows: 1000, colLastRow: 1, colBacklogMiddle: 0, colBacklogEnd: 0, colBacklogGrowth: 0}, keepingUp)
	lagging.addStorage(steady(100), time.Second)
	assert.Equal(t, figures{colRows: 100, colLastRowCalc: 10, colBacklogMiddle: 450, colBacklogEnd: 810, colBacklogGrowth: 90}, lagging)
}

func TestTheWitnessWantsEachWinsOwnRow(t *testing.T) {
	var (
		w     = witness{granted: map[int64]int64{8: 1}}
		users load.Users
	)
	observe := w.observe(users, []int64{7, 8})
	for n := range int64(4) {
		observe(load.Reply{Request: n, Outcome: load.OK, Body: fmt.Appendf(nil, `{"serial":%d}`, n+1)})
	}
	observe(load.Reply{Request: 4, Outcome: soldOut})
	rows := []win{{7, 1, users.ID(0)}, {8, 2, users.ID(1)}, {7, 3, users.ID(2)}, {8, 4, users.ID(3)}}

	assert.Equal(t, verdict{}, w.judge(map[int64]int64{7: 2, 8: 3}, rows))
	assert.Equal(t, verdict{oversold: 2, unstored: 4}, w.judge(map[int64]int64{7: 1, 8: 2}, nil))
	rows[0].serial, rows[1].user = 9, "another"
	assert.Equal(t, verdict{oversold: 1, unstored: 2}, w.judge(map[int64]int64{7: 2, 8: 3}, append(rows, win{7, 5, "extra"})))
}

func TestAnErrorInAnyRoundIsReported(t *testing.T) {
	assert.Equal(t, figures{colErrors: 3}, summarise([]figures{{colErrors: 0}, {colErrors: 3}, {colErrors: 0}}))
}

func TestAWalletWithoutTheUsersIssuanceIsWrong(t *testing.T) {
	h := holdings{coupons: []int64{7}, holders: 10}
	check := eachShows(h, 1)
	first := fmt.Appendf(nil, `{"items":[{"user_id":%q}]}`, h.scattered(0).user)
	check.observe(load.Reply{Request: 0, Outcome: load.OK, Body: first})
	check.observe(load.Reply{Request: 1, Outcome: "UNAVAILABLE"})
	require.NoError(t, check.err())
	check.observe(load.Reply{Request: 2, Outcome: load.OK, Body: first})
	check.observe(load.Reply{Request: 3, Outcome: load.OK, Body: []byte(`{"items":[]}`)})
	assert.ErrorContains(t, check.err(), "2 of 3 answers were wrong")
}

func TestScatteredRequestsReachEveryHoldingOnce(t *testing.T) {
	h := holdings{coupons: []int64{7, 8}, holders: 1000}
	users, byCoupon := map[string]bool{}, map[int64]int{}
	for n := range h.holders {
		users[h.scattered(n).user] = true
		byCoupon[h.scattered(n).coupon]++
	}
	assert.Len(t, users, 1000)
	assert.Equal(t, map[int64]int{7: 500, 8: 500}, byCoupon)
}

func TestAWorkloadBringsWhatItsTargetsAreHeldAgainst(t *testing.T) {
	c := Compare{
		Workloads: []string{walletItem, dropWallet}, Connections: []int{1},
		Strategies: []string{baseline.NoOp, baseline.Naive, baseline.PerRequest, coupond},
	}
	var names []string
	for _, trial := range c.trials() {
		names = append(names, trial.workload.name+" "+trial.strategy.name)
	}
	assert.Equal(t, []string{"drop coupond", "drop-wallet coupond", "wallet-item per-request", "wallet-item coupond", "wallet no-op"}, names)
}

func TestEveryTargetNamesTrialsThatAreRun(t *testing.T) {
	for _, g := range goals {
		for _, c := range []cell{g.of, cmp.Or(g.against, g.of)} {
			assert.True(t, workloadNamed(c.workload).suits(strategyNamed(c.strategy)), g.what)
		}
	}
}

func TestOverlappingSerialsAreCounted(t *testing.T) {
	taken, repeats := countSerials([]span{{11, 20}, {1, 10}, {30, 30}})
	assert.Equal(t, []int64{21, 0}, []int64{taken, repeats})
	taken, repeats = countSerials([]span{{1, 10}, {9, 12}, {3, 3}})
	assert.Equal(t, []int64{15, 3}, []int64{taken, repeats})
}

func TestThrottlingIsReadFromEitherKindOfCgroup(t *testing.T) {
	want := throttling{known: true, periods: 3, time: 2 * time.Millisecond}
	assert.Equal(t, want, readThrottling(fstest.MapFS{
		"proc/self/cgroup":           {Data: []byte("0::/job\n")},
		"sys/fs/cgroup/job/cpu.stat": {Data: []byte("usage_usec 9\nnr_throttled 3\nthrottled_usec 2000\n")},
	}))
	assert.Equal(t, want, readThrottling(fstest.MapFS{
		"proc/self/cgroup":           {Data: []byte("1:cpu,cpuacct:/docker/abc\n")},
		"sys/fs/cgroup/cpu/cpu.stat": {Data: []byte("nr_throttled 3\nthrottled_time 2000000\n")},
	}))
	assert.Contains(t, want.since(throttling{known: true, periods: 1}), "WARNING")
	assert.Contains(t, readThrottling(fstest.MapFS{}).since(throttling{}), "no cgroup counters")
}

func sampleRows() []row {
	of := func(name string, pool int, answers float64) row {
		return row{trial{workload: workloadNamed(sellOut), strategy: strategyNamed(name), connections: 256, pool: pool}, figures{colAnswers: answers}}
	}
	return []row{of(baseline.NoOp, 0, 50_000), of(baseline.PerRequest, 8, 10_000), of(baseline.PerRequest, 32, 15_000), of(coupond, 0, 36_000)}
}

func TestTargetsAreHeldAgainstTheBestPoolAndOnlyWhereMeasured(t *testing.T) {
	var out strings.Builder
	printFindings(&out, "targets", targets(sampleRows(), 256))
	assert.Equal(t, `
### targets

| measure                               | result | target | verdict |
| ------------------------------------- | -----: | -----: | ------: |
| sell-out answers, against per-request |  2.40x |   ≥ 2x |     met |
| sell-out answers, against no-op       |    72% |  ≥ 80% |  MISSED |
`, out.String())
}

func TestTheCSVAndTheChartHoldTheFigures(t *testing.T) {
	var out strings.Builder
	require.NoError(t, writeCSV(&out, sampleRows()))
	records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"sell-out", "per-request", "256", "32", "15000", ""}, records[3][:6])

	out.Reset()
	require.NoError(t, writeChart(&out, sampleRows()))
	var svg struct {
		Bars []struct {
			Texts []string `xml:"text"`
			Rect  struct {
				Width int `xml:"width,attr"`
			} `xml:"rect"`
		} `xml:"g>g"`
	}
	require.NoError(t, xml.Unmarshal([]byte(out.String()), &svg))
	assert.Equal(t, []string{"per-request, pool 8", "10,000"}, svg.Bars[1].Texts)
	assert.Equal(t, barLength/5, svg.Bars[1].Rect.Width)
}
