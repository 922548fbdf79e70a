package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// answerWithin is how soon a running instance must answer a claim.
const answerWithin = 3 * time.Second

// Promise is something that coupond guarantees.
type Promise string

// The seven promises, and three that go with them.
const (
	NeverOversold   Promise = "never oversold"
	OneEach         Promise = "one each"
	WinIsKept       Promise = "a win is kept"
	RefusalIsFree   Promise = "a refusal is free"
	NothingStranded Promise = "nothing is stranded"
	AnswerIsTrue    Promise = "an answer is true"
	NotSoldTwice    Promise = "doubt stops the sale, so nothing is sold twice"
	NoNeedlessHold  Promise = "no single fault causes a hold"
	ChangeIsKept    Promise = "an answered change is kept"
	AnsweredInTime  Promise = "every claim is answered within 3 s"
)

// Breaches has the evidence against each promise that was broken.
type Breaches map[Promise][]string

func (b Breaches) add(p Promise, format string, args ...any) {
	b[p] = append(b[p], fmt.Sprintf(format, args...))
}

// Check returns the promises that a history and its rows show to be broken.
func Check(h History, store Store) Breaches {
	c := newChecker(h, store)
	c.neverOversold()
	c.oneEach()
	c.winIsKept()
	c.refusalIsFree()
	c.nothingStranded()
	c.answersAreTrue()
	c.notSoldTwice()
	c.noNeedlessHold()
	c.changeIsKept()
	c.answeredInTime()
	return c.breaches
}

// holder is a user as to one coupon.
type holder struct {
	coupon int64
	user   string
}

func (i Issuance) holder() holder { return holder{i.Coupon, i.User} }

// checker has the answers in the order of their arrival, with lists split into their items.
type checker struct {
	History
	store    Store
	breaches Breaches

	firstShown map[holder]Answer
	trails     map[holder]trail
	rows       map[Issuance]int
	stock      map[int64]*takings
	// end is a moment after every answer.
	end Span
}

func newChecker(h History, store Store) *checker {
	c := &checker{
		History: h, store: store, breaches: Breaches{},
		firstShown: map[holder]Answer{}, trails: map[holder]trail{}, rows: map[Issuance]int{},
	}
	c.Answers = c.splitLists(slices.SortedStableFunc(slices.Values(h.Answers), func(a, b Answer) int { return a.Ended.Compare(b.Ended) }))
	for _, a := range c.Answers {
		coupons := c.named(a)
		if a.Shown != nil {
			coupons = []int64{a.Shown.Coupon}
			if _, ok := c.firstShown[a.Shown.holder()]; !ok {
				c.firstShown[a.Shown.holder()] = a
			}
		}
		for _, id := range coupons {
			c.trails[holder{id, a.User}] = append(c.trails[holder{id, a.User}], a)
		}
	}
	for _, row := range store.Rows {
		c.rows[row.Issuance]++
	}
	c.stock = c.countTakings()
	c.end = Span{time.Now(), time.Now()}
	return c
}

// splitLists turns each list into one answer for each item that it has, and one for each
// that it could have had and lacks, so that the rules for a look-up apply.
func (c *checker) splitLists(answers []Answer) (split []Answer) {
	winners := map[int64]map[holder]bool{}
	for _, terms := range c.Created {
		winners[terms.Coupon] = map[holder]bool{}
	}
	for _, a := range answers {
		if a.Shown != nil && winners[a.Shown.Coupon] != nil {
			winners[a.Shown.Coupon][a.Shown.holder()] = true
		}
		if a.Code != done || a.Op != Wallet && a.Op != List {
			split = append(split, a)
			continue
		}
		lacking := maps.Clone(winners[a.Coupon])
		if a.Op == Wallet {
			lacking = map[holder]bool{}
			for id := range winners {
				lacking[holder{id, a.User}] = true
			}
		}
		for _, item := range a.Items {
			delete(lacking, item.holder())
			has := a
			has.Coupon, has.User, has.Shown = cmp.Or(a.Coupon, item.Coupon), cmp.Or(a.User, item.User), &item
			split = append(split, has)
		}
		for h := range lacking {
			lacks := a
			lacks.Coupon, lacks.User, lacks.Code = h.coupon, h.user, notIssued
			split = append(split, lacks)
		}
	}
	return split
}

// neverOversold counts as the answers arrive, so that a later top-up hides nothing. It
// leaves out a win that a hold excuses the loss of, since the total may then go below it.
func (c *checker) neverOversold() {
	seen, shown := map[Issuance]bool{}, map[int64]int64{}
	for _, a := range c.Answers {
		if a.Shown == nil || seen[a.Shown.Issuance] || c.rows[a.Shown.Issuance] == 0 && c.excusedByHold(a.Shown.Issuance) {
			continue
		}
		id := a.Shown.Coupon
		seen[a.Shown.Issuance] = true
		shown[id]++
		if total := slices.Max(c.totals(id, Span{a.Ended, a.Ended})); shown[id] > total {
			c.breaches.add(NeverOversold, "%v made %d shown of a total of %d", a, shown[id], total)
		}
	}
	for _, stored := range c.store.Coupons {
		if rows := c.rowsOf(stored.Coupon); max(shown[stored.Coupon], rows) > stored.Total {
			c.breaches.add(NeverOversold, "coupon %d has %d shown and %d stored of a total of %d", stored.Coupon, shown[stored.Coupon], rows, stored.Total)
		}
	}
}

func (c *checker) rowsOf(coupon int64) (n int64) {
	for _, row := range c.store.Rows {
		if row.Coupon == coupon {
			n++
		}
	}
	return n
}

func (c *checker) oneEach() {
	won := map[holder]bool{}
	for _, a := range c.Answers {
		if a.Shown == nil {
			continue
		}
		h := a.Shown.holder()
		if first := c.firstShown[h]; first.Shown.Issuance != a.Shown.Issuance || a.Code == issued && won[h] {
			c.breaches.add(OneEach, "%v after %v", a, first)
		}
		won[h] = won[h] || a.Code == issued
	}
	stored := map[holder]bool{}
	for _, row := range c.store.Rows {
		if stored[row.holder()] {
			c.breaches.add(OneEach, "%+v is the user's second row", row)
		}
		stored[row.holder()] = true
	}
}

func (c *checker) winIsKept() {
	for _, a := range c.Answers {
		if a.Shown == nil {
			continue
		}
		if rows := c.rows[a.Shown.Issuance]; rows != 1 && !c.excusedByHold(a.Shown.Issuance) {
			c.breaches.add(WinIsKept, "%v has %d rows", a, rows)
		}
	}
}

func (c *checker) refusalIsFree() {
	for h, shown := range c.firstShown {
		if !c.trails[h].mayHave(Claim, "", shown.Ended) {
			c.breaches.add(RefusalIsFree, "%v after nothing but refusals", shown)
		}
	}
	for _, row := range c.store.Rows {
		if _, shown := c.firstShown[row.holder()]; !shown && !c.excusedByHold(row.Issuance) {
			c.breaches.add(RefusalIsFree, "the user of the row %+v was never shown it", row)
		}
	}
}

func (c *checker) nothingStranded() {
	for _, stored := range c.store.Coupons {
		rows := c.rowsOf(stored.Coupon)
		if rows < stored.Total && !stored.Archived && c.store.Hold == "" {
			c.breaches.add(NothingStranded, "coupon %d has %d rows of a total of %d", stored.Coupon, rows, stored.Total)
		}
		if stored.Counter != rows {
			c.breaches.add(NothingStranded, "coupon %d has an issued_quantity of %d for %d rows", stored.Coupon, stored.Counter, rows)
		}
	}
}

// changeIsKept judges the store as one more answer, given after all the others.
func (c *checker) changeIsKept() {
	for _, stored := range c.store.Coupons {
		if !c.mayHaveTerms(stored.Terms, c.end) {
			c.breaches.add(ChangeIsKept, "the edits do not lead to the stored %+v", stored.Terms)
		}
	}
	for _, row := range c.store.Rows {
		if why := c.trails[row.holder()].objectToStatus(row, c.end); why != "" {
			c.breaches.add(ChangeIsKept, "the row is %+v, but %s", row, why)
		}
	}
}

func (c *checker) answeredInTime() {
	for _, a := range c.Answers {
		if a.Running && a.Op == Claim && (a.Code == noAnswer || a.took() > answerWithin) {
			c.breaches.add(AnsweredInTime, "%v", a)
		}
	}
}
