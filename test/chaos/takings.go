package chaos

import (
	"slices"
	"time"
)

// takings bounds how much of one coupon's stock was gone at any moment.
//
// A user counts from the first claim that may have won. That includes one with an unknown
// outcome which never got a row: Redis may have held that win for a while and then lost it
// unshown. Such a user counts until told that they hold nothing.
type takings struct{ from, until []time.Time }

// most returns the most stock that may have been gone during a span.
func (t *takings) most(during Span) int64 {
	begun, _ := slices.BinarySearchFunc(t.from, during.Ended.Add(time.Nanosecond), time.Time.Compare)
	over, _ := slices.BinarySearchFunc(t.until, during.Began, time.Time.Compare)
	return int64(begun - over)
}

func (c *checker) countTakings() map[int64]*takings {
	all := map[int64]*takings{}
	for _, created := range c.Created {
		all[created.Coupon] = &takings{}
	}
	for h, answers := range c.trails {
		chances := slices.DeleteFunc(slices.Clone(answers), func(a Answer) bool { return a.Op != Claim || !mayHaveWorked(a.Code) })
		t := all[h.coupon]
		if len(chances) == 0 || t == nil {
			continue
		}
		t.from = append(t.from, slices.MinFunc(chances, func(a, b Answer) int { return a.Began.Compare(b.Began) }).Began)
		if _, won := c.firstShown[h]; won {
			continue
		}
		last := chances[len(chances)-1]
		if i := slices.IndexFunc(answers, func(a Answer) bool { return a.Op == Claim && a.Key == "" && a.denies() && a.Began.After(last.Ended) }); i >= 0 {
			t.until = append(t.until, answers[i].Ended)
		}
	}
	for _, t := range all {
		slices.SortFunc(t.from, time.Time.Compare)
		slices.SortFunc(t.until, time.Time.Compare)
	}
	return all
}
