package chaos

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"coupond/test/testbed"
)

// evidenceShown is how many breaches of one promise a failure prints.
const evidenceShown = 8

var (
	scheduleCount = flag.Int("schedules", 3, "how many schedules TestSchedules runs")
	firstSeed     = flag.Uint64("seed", 1, "the seed of the first schedule; the others count up from it")
	workers       = flag.Int("workers", 7, "how many schedules run side by side")
	everyFault    = flag.Bool("every", false, "have TestEachFault play every fault, not only the quick ones")
	budget        = flag.Duration("budget", 0, "start no schedule after this long; 0 is no limit")
)

func TestMain(m *testing.M) {
	defer closePools()
	testbed.Main(m)
}

func TestSchedules(t *testing.T) {
	schedules := make([]schedule, *scheduleCount)
	for i := range schedules {
		schedules[i] = drawSchedule(*firstSeed + uint64(i))
	}
	playAll(t, schedules, func(s schedule) (name, replay string) {
		return fmt.Sprint("seed-", s.seed), fmt.Sprint("make chaos SCHEDULES=1 SEED=", s.seed)
	})
}

// quickFaults are what make test plays: one or two of each kind, and those that
// TestBrokenBuildsAreCaught relies on.
var quickFaults = []string{
	"instance-killed", "instance-cut-off-from-mysql", "redis-killed", "mysql-cut-off", "mysql-switched-over",
	"commit-reply-dropped", "scripts-flushed",
	"redis-flushed", "redis-flushed-as-it-sells-out", "old-snapshot-restored", "sentinel-split-to-lagging-replica", "cluster-failover",
	"recoverer-killed-at-3-waiting", "flush-and-recoverer-killed-reloading",
	"editor-killed-before-unlocking",
	"reply-lost-and-flush", "instance-killed-and-flush", "instance-frozen-and-old-snapshot", "instance-cut-off-and-lost-keys",
}

func TestEachFault(t *testing.T) {
	chosen := faults
	if !*everyFault {
		chosen = nil
		for _, name := range quickFaults {
			chosen = append(chosen, faultNamed(t, name))
		}
	}
	schedules := make([]schedule, len(chosen))
	for i, f := range chosen {
		// A fault has the same seed whichever others are played.
		place := slices.IndexFunc(faults, func(other fault) bool { return other.name == f.name })
		schedules[i] = scheduleOf(*firstSeed+uint64(place), f)
	}
	playAll(t, schedules, func(s schedule) (name, replay string) {
		name = s.faults[0].name
		return name, fmt.Sprintf("go test ./test/chaos -run 'TestEachFault/^%s$' -args -every -seed=%d", name, *firstSeed)
	})
}

func faultNamed(t *testing.T, name string) fault {
	i := slices.IndexFunc(faults, func(f fault) bool { return f.name == name })
	require.NotEqual(t, -1, i, "no fault is named %s", name)
	return faults[i]
}

func TestASeedFixesItsSchedule(t *testing.T) {
	assert.Equal(t, drawSchedule(7).String(), drawSchedule(7).String()) //nolint:testifylint // Two draws are the point.

	drawn := map[string]bool{}
	for seed := range uint64(200) {
		for _, f := range drawSchedule(1 + seed).faults {
			drawn[f.name] = true
		}
	}
	assert.Len(t, drawn, len(faults), "the default run of make chaos should have every fault")
}

// playAll runs each schedule as a subtest. They mostly wait for leases, so more run
// at once than t.Parallel would allow.
func playAll(t *testing.T, schedules []schedule, describe func(schedule) (name, replay string)) {
	began, results := time.Now(), newSummary()
	var running errgroup.Group
	running.SetLimit(max(1, *workers))
	for _, s := range schedules {
		running.Go(func() error {
			if *budget > 0 && time.Since(began) > *budget {
				return nil
			}
			name, replay := describe(s)
			t.Run(name, func(t *testing.T) {
				t.Cleanup(func() {
					if results.count(s, t.Failed()); t.Failed() {
						t.Log("to replay:", replay)
					}
				})
				d, breaches := play(t, s, "")
				results.add(d)
				requireNone(t, breaches)
			})
			return nil
		})
	}
	_ = running.Wait() // the subtests report for themselves
	t.Log(results)
}

func requireNone(t *testing.T, breaches Breaches) {
	t.Helper()
	for promise, evidence := range breaches {
		t.Errorf("BROKEN: %s, %d times:\n%s", promise, len(evidence), strings.Join(evidence[:min(len(evidence), evidenceShown)], "\n"))
	}
	if len(breaches) > 0 {
		t.FailNow()
	}
}
