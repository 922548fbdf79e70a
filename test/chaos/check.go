package chaos

import (
	"fmt"
	"slices"
	"time"
)

// answerWithin is how soon a running instance must answer a claim.
const answerWithin = 3 * time.Second

// Promise is something that coupond guarantees.
type Promise string

// The five promises, and two of the API's.
const (
	NeverOversold   Promise = "never oversold"
	OneEach         Promise = "one each"
	WinIsKept       Promise = "a win is kept"
	RefusalIsFree   Promise = "a refusal is free"
	NothingStranded Promise = "nothing is stranded"
	EditHolds       Promise = "an answered edit holds"
	AnsweredInTime  Promise = "every claim is answered within 3 s"
)

// Breaches has the evidence against each promise that was broken.
type Breaches map[Promise][]string

func (b Breaches) add(p Promise, format string, args ...any) {
	b[p] = append(b[p], fmt.Sprintf(format, args...))
}

// Check returns the promises that a history and its rows show to be broken.
func Check(h History, store Store) Breaches {
	h.Answers = slices.SortedStableFunc(slices.Values(h.Answers), func(a, b Answer) int { return a.Ended.Compare(b.Ended) })
	c := checker{History: h, store: store, breaches: Breaches{}, firstShown: map[string]Answer{}}
	for _, a := range slices.Backward(h.Answers) {
		if a.Shown != nil {
			c.firstShown[a.User] = a
		}
	}
	c.neverOversold()
	c.oneEach()
	c.winIsKept()
	c.refusalIsFree()
	c.nothingStranded()
	c.editHolds()
	c.answeredInTime()
	return c.breaches
}

// checker has the answers in the order of their arrival.
type checker struct {
	History
	store      Store
	breaches   Breaches
	firstShown map[string]Answer
}

// neverOversold counts as the answers arrive, so that a later top-up hides nothing.
func (c *checker) neverOversold() {
	shown := map[Issuance]bool{}
	for _, a := range c.Answers {
		if a.Shown == nil || shown[*a.Shown] {
			continue
		}
		shown[*a.Shown] = true
		if total := slices.Max(c.totalsAt(a.Ended)); int64(len(shown)) > total {
			c.breaches.add(NeverOversold, "%v made %d shown of a total of %d", a, len(shown), total)
		}
	}
	if most := max(len(shown), len(c.store.Rows)); int64(most) > c.store.Total {
		c.breaches.add(NeverOversold, "%d shown and %d stored of a total of %d", len(shown), len(c.store.Rows), c.store.Total)
	}
}

func (c *checker) oneEach() {
	won := map[string]bool{}
	for _, a := range c.Answers {
		if a.Shown == nil {
			continue
		}
		if first := c.firstShown[a.User]; *first.Shown != *a.Shown || a.Code == issued && won[a.User] {
			c.breaches.add(OneEach, "%v after %v", a, first)
		}
		won[a.User] = won[a.User] || a.Code == issued
	}
	stored := map[string]bool{}
	for _, row := range c.store.Rows {
		if stored[row.User] {
			c.breaches.add(OneEach, "%s has a second row, with serial %d", row.User, row.Serial)
		}
		stored[row.User] = true
	}
}

func (c *checker) winIsKept() {
	rows := map[Issuance]int{}
	for _, row := range c.store.Rows {
		rows[row]++
	}
	for _, a := range c.Answers {
		first, holds := c.firstShown[a.User]
		switch {
		case a.Shown != nil && (rows[*a.Shown] != 1 || a.Shown.User != a.User):
			c.breaches.add(WinIsKept, "%v has %d rows, under the name %s", a, rows[*a.Shown], a.Shown.User)
		case holds && a.denies() && a.Began.After(first.Ended):
			c.breaches.add(WinIsKept, "%v after %v", a, first)
		}
	}
}

func (c *checker) refusalIsFree() {
	firstChance := map[string]time.Time{}
	for _, a := range c.Answers {
		if at, ok := firstChance[a.User]; a.mayHaveWon() && (!ok || a.Began.Before(at)) {
			firstChance[a.User] = a.Began
		}
	}
	for user, shown := range c.firstShown {
		if at, ok := firstChance[user]; !ok || at.After(shown.Ended) {
			c.breaches.add(RefusalIsFree, "%v after nothing but refusals", shown)
		}
	}
	for _, row := range c.store.Rows {
		if _, shown := c.firstShown[row.User]; !shown {
			c.breaches.add(RefusalIsFree, "%s has the row with serial %d, and was never shown it", row.User, row.Serial)
		}
	}
}

func (c *checker) nothingStranded() {
	rows := int64(len(c.store.Rows))
	if rows < c.store.Total && !c.Archived {
		c.breaches.add(NothingStranded, "%d rows of a total of %d", rows, c.store.Total)
	}
	if c.store.Counter != rows {
		c.breaches.add(NothingStranded, "issued_quantity is %d for %d rows", c.store.Counter, rows)
	}
}

func (c *checker) editHolds() {
	if totals := c.totalsAt(c.Edits[len(c.Edits)-1].Ended); !slices.Contains(totals, c.store.Total) {
		c.breaches.add(EditHolds, "the stored total is %d, and the edits allow %v", c.store.Total, totals)
	}
	for _, closure := range c.Closures {
		for _, a := range c.Answers {
			if a.Code == issued && a.Began.After(closure.Began) && a.Ended.Before(closure.Ended) {
				c.breaches.add(EditHolds, "%v while the coupon was paused or archived", a)
			}
		}
	}
}

func (c *checker) answeredInTime() {
	for _, a := range c.Answers {
		if a.Running && !a.Lookup && (a.Code == noAnswer || a.took() > answerWithin) {
			c.breaches.add(AnsweredInTime, "%v", a)
		}
	}
}

// String gives the time in the form of the instances' logs.
func (a Answer) String() string {
	what := a.Code
	if a.Cause != nil {
		what += fmt.Sprintf(" (%v)", a.Cause)
	}
	if a.Shown != nil {
		what += fmt.Sprintf(" #%d", a.Shown.Serial)
	}
	return fmt.Sprintf("[%s: %s from instance %d, asked at %s, in %s]",
		a.User, what, a.Instance, a.Began.Format("15:04:05.000"), a.took().Round(time.Millisecond))
}
