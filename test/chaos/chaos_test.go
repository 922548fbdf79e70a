package chaos

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/test/testbed"
)

// evidenceShown is how many breaches of one promise a failure prints.
const evidenceShown = 8

var (
	scheduleCount = flag.Int("schedules", 6, "how many schedules TestSchedules runs")
	firstSeed     = flag.Uint64("seed", 1, "the seed of the first schedule; the others count up from it")
	workers       = flag.Int("workers", 6, "how many schedules run side by side")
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

func TestEachFault(t *testing.T) {
	schedules := make([]schedule, len(faults))
	for i, f := range faults {
		schedules[i] = scheduleOf(*firstSeed+uint64(i), f)
	}
	playAll(t, schedules, func(s schedule) (name, replay string) {
		name = s.faults[0].name
		return name, fmt.Sprintf("go test ./test/chaos -run 'TestEachFault/^%s$' -args -seed=%d", name, *firstSeed)
	})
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
