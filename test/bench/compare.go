package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"coupond/test/load"
)

const (
	// maxDrift is how far the first trial may move, when repeated last, in a steady run.
	maxDrift    = 0.10
	maxRounds   = 100
	minDuration = 100 * time.Millisecond
	// maxPool keeps a baseline's two pools within MySQL's connection limit.
	maxPool = 400
)

// Pace is how long and how often each measure is taken.
type Pace struct {
	Duration time.Duration `help:"Length of each timed part." default:"2s"`
	Rounds   int           `help:"Times that each figure is taken; the median is shown." default:"3"`
}

func (p Pace) check() error {
	if p.Rounds < 1 || p.Rounds > maxRounds {
		return fmt.Errorf("--rounds must be from 1 to %d", maxRounds)
	}
	return checkDuration("--duration", p.Duration)
}

func checkDuration(flag string, d time.Duration) error {
	if d < minDuration || d > time.Hour {
		return fmt.Errorf("%s must be from %s to 1h", flag, minDuration)
	}
	return nil
}

// Compare measures the strategies side by side.
type Compare struct {
	Strategies    []string      `help:"Any of the default, coupond-pool and coupond-kafka." default:"no-op,naive,pessimistic,optimistic,optimistic-retry,conditional,redis-lock,redis-lock-version,gate-sync,textbook,per-request,coupond"`
	Workloads     []string      `help:"All if not given. Whatever their targets are held against is run too. ${workloads}"`
	Connections   []int         `help:"Client connections; give several to sweep." default:"256"`
	Pool          []int         `help:"SQL pool size of the baselines; give several to sweep, and targets use the fastest. If not given, 16 for claims on loopback and otherwise 64."`
	BurstDuration time.Duration `help:"Length of burst, steady-wallet and the remote workloads." default:"5s"`
	Coupons       int           `help:"Coupons of reopen, most of whose time goes to creating them." default:"10000"`
	Holders       int64         `help:"Holders at which the audit is timed again, after 300,000; 0 skips that." default:"1000000"`
	CSV           string        `help:"Also write the figures to this file." type:"path"`
	SVG           string        `help:"Also draw the chart in this file." type:"path"`
	Profile       string        `help:"Save a CPU profile of each timed part of coupond in this folder." type:"path"`
	Pace
}

// Validate is called by the flag parser, before any server starts.
func (c *Compare) Validate() error {
	for _, name := range c.Strategies {
		if strategyNamed(name).name == "" {
			return fmt.Errorf("--strategies: there is no %q", name)
		}
	}
	for _, name := range c.Workloads {
		if workloadNamed(name).name == "" {
			return fmt.Errorf("--workloads: there is no %q", name)
		}
	}
	if len(c.Connections) == 0 || slices.Min(c.Connections) < 1 || slices.Max(c.Connections) > load.MaxConnections {
		return fmt.Errorf("--connections must be from 1 to %d", load.MaxConnections)
	}
	if len(c.Pool) > 0 && (slices.Min(c.Pool) < 1 || slices.Max(c.Pool) > maxPool) {
		return fmt.Errorf("--pool must be from 1 to %d", maxPool)
	}
	if c.Holders < 0 || c.Holders > maxSize || c.Coupons < 1 || c.Coupons > maxSize {
		return fmt.Errorf("--holders must be from 0, and --coupons from 1, to %d", maxSize)
	}
	if err := c.check(); err != nil {
		return err
	}
	return checkDuration("--burst-duration", c.BurstDuration)
}

// row is a trial with its figures over all rounds.
type row struct {
	trial
	figures
}

// Run prints the tables. It fails if a trial could not be run or coupond broke a
// promise, but not for a missed target.
func (c *Compare) Run(ctx context.Context, rig *Rig) error {
	for _, folder := range []string{filepath.Dir(c.CSV), filepath.Dir(c.SVG), filepath.Clean(c.Profile)} {
		if err := os.MkdirAll(folder, 0o750); err != nil {
			return err
		}
	}
	rows, err := c.measure(ctx, rig)
	if c.wants(serials) && ctx.Err() == nil {
		err = errors.Join(err, rig.compareSerials(ctx, c.Rounds, c.Duration/4))
	}
	for _, connections := range c.Connections {
		printFindings(rig.out, fmt.Sprintf("targets, at %d connections", connections), targets(rows, connections))
	}
	return errors.Join(err, writeFile(c.CSV, rows, writeCSV), writeFile(c.SVG, rows, writeChart))
}

// measure runs every round and prints the figures. One failed trial does not cost the others.
func (c *Compare) measure(ctx context.Context, rig *Rig) ([]row, error) {
	if slices.Contains(c.Strategies, coupondKafka) {
		// Started first, so that its idling weighs on all strategies alike.
		if err := rig.startKafka(ctx); err != nil {
			return nil, err
		}
	}
	var failures []error
	attempt := func(t trial, label string) figures {
		f, err := c.attempt(ctx, rig, t, label)
		if err != nil && ctx.Err() == nil {
			rig.logf("FAILED: %v", err)
			failures = append(failures, fmt.Errorf("%s under %s failed", t.strategy.name, t.workload.name))
		}
		return f
	}
	trials := c.trials()
	rounds := make([][]figures, len(trials))
	for round := 1; round <= c.Rounds; round++ {
		for i, t := range trials {
			if ctx.Err() == nil && (round == 1 || t.isRepeated()) {
				rounds[i] = append(rounds[i], attempt(t, fmt.Sprintf("round-%d", round)))
			}
		}
	}
	steadiness := "Drift: not checked."
	if first := slices.IndexFunc(trials, trial.isRepeated); first >= 0 && c.Rounds > 1 && ctx.Err() == nil {
		t := trials[first]
		steadiness = drift(t, rounds[first][0].get(t.headline()), attempt(t, "again").get(t.headline()))
	}
	rows := make([]row, len(trials))
	for i, t := range trials {
		rows[i] = row{t, summarise(rounds[i])}
	}
	printRows(rig.out, rows)
	fmt.Fprintf(rig.out, "\n%s\n", steadiness)
	return rows, errors.Join(append(failures, ctx.Err())...)
}

func (c *Compare) attempt(ctx context.Context, rig *Rig, t trial, label string) (figures, error) {
	if c.Profile != "" && t.strategy.isCoupond() {
		t.profile = filepath.Join(c.Profile, fmt.Sprintf("%s-%s-%d-%s.pprof", t.strategy.name, t.workload.name, t.connections, label))
	}
	f, err := rig.measure(ctx, t)
	if err != nil {
		return nil, err
	}
	rig.logf("%-7s %-18s %-18s %9s %s", label, t.workload.name, t.strategy.name, number(f.get(t.headline())), t.headline())
	if t.strategy.isCoupond() && f[colOversold]+f[colLost] > 0 {
		err = fmt.Errorf("a promise is broken: %.0f oversold, %.0f wins lost", f[colOversold], f[colLost])
	}
	return f, err
}

func (c *Compare) wants(workload string) bool {
	return len(c.Workloads) == 0 || slices.Contains(c.Workloads, workload)
}

// includes reports whether a strategy is run under a workload: because the workload was
// asked for, or because the target of one that was is held against it.
func (c *Compare) includes(w workload, s strategy) bool {
	if c.wants(w.name) && w.suits(s) {
		return true
	}
	return slices.ContainsFunc(goals, func(g goal) bool {
		isMeasured := c.wants(g.of.workload) && slices.Contains(c.Strategies, g.of.strategy)
		return isMeasured && g.against.workload == w.name && g.against.strategy == s.name
	})
}

// trials lists one round, with the strategies of a workload next to each other.
func (c *Compare) trials() []trial {
	var trials []trial
	for _, w := range workloads {
		for _, connections := range c.Connections {
			for _, name := range c.Strategies {
				s := strategyNamed(name)
				if !c.includes(w, s) {
					continue
				}
				for _, pool := range c.pools(w, s) {
					trials = append(trials, trial{
						workload: w, strategy: s, connections: connections, pool: pool,
						duration: c.duration(w, s), rounds: c.Rounds, holders: c.Holders, coupons: c.Coupons,
					})
				}
			}
		}
	}
	return trials
}

func (c *Compare) pools(w workload, s strategy) []int {
	switch {
	case s.isCoupond() || !s.stores():
		return []int{0}
	case len(c.Pool) > 0:
		return c.Pool
	}
	return []int{cmp.Or(w.tuning.pool, defaultPool)}
}

func (c *Compare) duration(w workload, s strategy) time.Duration {
	switch {
	case s.brief:
		return c.Duration / 2
	case w.long:
		return c.BurstDuration
	}
	return c.Duration
}

// isRepeated is false for a trial that runs in the first round only.
func (t trial) isRepeated() bool { return !t.workload.once && !t.strategy.brief }

func (t trial) headline() column { return cmp.Or(t.workload.headline, colAnswers) }

func drift(t trial, first, last float64) string {
	change := last/first - 1
	finding := fmt.Sprintf("%s under %s moved by %+.1f%% from the start of the run to its end.", t.strategy.name, t.workload.name, 100*change)
	if math.Abs(change) <= maxDrift {
		return "Drift: " + finding
	}
	return "WARNING, unsteady run: " + finding
}
