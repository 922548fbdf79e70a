package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// episode is one fault as its users saw it.
type episode struct {
	fault    string
	struckAt time.Time
	// answers are those to claims of the main coupon, from the strike until the ledger had drained.
	answers []Answer
	// resumed is the time from the heal until every instance had given a true answer.
	resumed time.Duration
}

// longestGap returns the longest time in which no instance gave a true answer.
func (e episode) longestGap() (gap time.Duration) {
	last := e.struckAt
	for _, a := range e.answers {
		if a.isTrue() && a.Ended.After(last) {
			gap, last = max(gap, a.Ended.Sub(last)), a.Ended
		}
	}
	return gap
}

// codes counts claims by the code of their answer.
type codes map[string]int

func tally(answers []Answer) codes {
	c := codes{}
	c.add(answers)
	return c
}

func (c codes) add(answers []Answer) {
	for _, a := range answers {
		if a.Op == Claim {
			c[a.Code]++
		}
	}
}

// String has the commonest first.
func (c codes) String() string {
	names := slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(c[b]-c[a], cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprintf("%s %d", name, c[name])
	}
	return strings.Join(names, ", ")
}

// summary adds up the schedules of a run.
type summary struct {
	mu            sync.Mutex
	schedules     int
	failed        []string
	deployments   codes
	claims        codes
	others        codes // the other requests, by kind
	held          codes // the schedules that ended on hold, by fault
	slowest       Answer
	slowestIn     schedule
	seen          map[string]codes
	resumed, gaps map[string][]time.Duration
}

func newSummary() *summary {
	return &summary{
		deployments: codes{}, claims: codes{}, others: codes{}, held: codes{}, seen: map[string]codes{},
		resumed: map[string][]time.Duration{}, gaps: map[string][]time.Duration{},
	}
}

func (s *summary) count(played schedule, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.schedules++
	s.deployments[string(played.topology)]++
	s.deployments[played.queue]++
	if failed {
		s.failed = append(s.failed, played.String())
	}
}

func (s *summary) add(d *drop) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims.add(d.history.Answers)
	s.others["edit"] += len(d.history.Edits)
	if !d.history.HeldAt.IsZero() {
		s.held[d.faults[len(d.faults)-1].name]++
	}
	for _, a := range d.history.Answers {
		if a.Op != Claim {
			s.others[string(a.Op)]++
		}
		if a.Running && a.Op == Claim && a.took() > s.slowest.took() {
			s.slowest, s.slowestIn = a, d.schedule
		}
	}
	for _, e := range d.episodes {
		if s.seen[e.fault] == nil {
			s.seen[e.fault] = codes{}
		}
		s.seen[e.fault].add(e.answers)
		s.resumed[e.fault] = append(s.resumed[e.fault], e.resumed)
		s.gaps[e.fault] = append(s.gaps[e.fault], e.longestGap())
	}
}

func (s *summary) String() string {
	var out strings.Builder
	claims := 0
	for _, n := range s.claims {
		claims += n
	}
	fmt.Fprintf(&out, "\n%d schedules, %d failed (%v)\n", s.schedules, len(s.failed), s.deployments)
	for _, failed := range s.failed {
		fmt.Fprintf(&out, "  FAILED %s\n", failed)
	}
	fmt.Fprintf(&out, "%d claims (%v)\n", claims, s.claims)
	fmt.Fprintf(&out, "other requests: %v\n", s.others)
	fmt.Fprintf(&out, "slowest answer of a running instance: %v in %v\n", s.slowest, s.slowestIn)
	fmt.Fprintln(&out, "resumed: from the heal until every instance has given a true answer (median / worst)")
	fmt.Fprintln(&out, "gap: the longest time, the outage included, in which none gave one (median / worst)")

	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\tholds\tresumed\tgap\tclaims of the main coupon, from the strike until the ledgers had drained")
	for _, f := range faults {
		if times := len(s.resumed[f.name]); times > 0 {
			fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%v\n", f.name, times, s.held[f.name], spread(s.resumed[f.name]), spread(s.gaps[f.name]), s.seen[f.name])
		}
	}
	_ = table.Flush() // a strings.Builder does not fail
	return out.String()
}

func spread(times []time.Duration) string {
	times = slices.Sorted(slices.Values(times))
	return fmt.Sprintf("%.2f / %.2f s", times[len(times)/2].Seconds(), slices.Max(times).Seconds())
}
