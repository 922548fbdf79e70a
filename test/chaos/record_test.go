package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// recentWinners is how far back requests reach when they want a pending issuance.
const recentWinners = 16

// coupon is one of a drop's three. The record's lock guards what users have done with it.
type coupon struct {
	id int64
	// ownKey is the key that it has, unless it has the one that moves.
	ownKey string
	// keys is the start of the names of its gate's keys in Redis.
	keys string

	askers  map[string]bool
	winners []string // in the order of being shown their issuance
	holds   map[string]bool
	// doubters were not given a true answer, and have not asked again yet.
	doubters []string
}

// record keeps all that the clients of a drop were told.
type record struct {
	// Faults aim at main. The operator edits the other two all the while, and moves a key
	// between them. Scarce is mostly sold out, and bulk takes the large batches.
	main, scarce, bulk *coupon

	mu      sync.Mutex
	history History
	users   int
}

func (r *record) coupons() []*coupon { return []*coupon{r.main, r.scarce, r.bulk} }

// mayName returns the coupons that a request could be about.
func (r *record) mayName(request Request) []*coupon {
	return slices.DeleteFunc(r.coupons(), func(c *coupon) bool {
		return c.id != request.Coupon && c.ownKey != request.Key && (request.Key != movingKey || c == r.main)
	})
}

func (r *record) add(answers ...Answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Answers = append(r.history.Answers, answers...)
	for _, a := range answers {
		if a.Op != Claim {
			continue
		}
		for _, c := range r.mayName(a.Request) {
			c.askers[a.User] = true
			switch {
			case c.holds[a.User]:
			case a.Shown != nil && a.Shown.Coupon == c.id:
				c.holds[a.User], c.winners = true, append(c.winners, a.User)
			case !a.isTrue():
				c.doubters = append(c.doubters, a.User)
			}
		}
	}
}

// edit makes one try at an edit, and returns the answer's code.
func (r *record) edit(via *instance, c *coupon, change Change) string {
	e := via.edit(c.id, change)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Edits = append(r.history.Edits, e)
	return e.Code
}

// total returns the highest total that may be in force.
func (r *record) total(c *coupon) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Max(r.history.totals(c.id, Span{time.Now(), time.Now()}))
}

func (r *record) newUser() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.users++
	// The fixed width keeps one name from being the start of another, for traps.
	return fmt.Sprintf("user-%06d", r.users)
}

func (r *record) newUsers(n int) []string {
	users := make([]string, n)
	for i := range users {
		users[i] = r.newUser()
	}
	return users
}

// oldUser returns a doubter, a recent winner or any winner.
func (r *record) oldUser(dice *rand.Rand, c *coupon) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch roll := dice.IntN(4); {
	case roll == 0 && len(c.doubters) > 0:
		user := c.doubters[0]
		c.doubters = c.doubters[1:]
		return user
	case roll == 1:
		return pick(dice, c.winners...)
	}
	return pick(dice, c.winners[max(0, len(c.winners)-recentWinners):]...)
}

// lastWinners returns up to n of the users who were last shown an issuance.
func (r *record) lastWinners(c *coupon, n int) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(c.winners[max(0, len(c.winners)-n):])
}

func (r *record) shown(c *coupon) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return int64(len(c.winners))
}

func (r *record) askersOf(c *coupon) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(c.askers))
}

// since returns the answers to claims of the main coupon that have arrived since about a moment.
func (r *record) since(moment time.Time) []Answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	answers := r.history.Answers
	from := len(answers)
	for from > 0 && !answers[from-1].Ended.Before(moment) {
		from--
	}
	return slices.DeleteFunc(slices.Clone(answers[from:]), func(a Answer) bool {
		return a.Op != Claim || a.Coupon != r.main.id && a.Key != r.main.ownKey
	})
}
