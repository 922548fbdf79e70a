package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"coupond/internal/client"
)

const (
	// requestEvery gives 200 requests a second, of which about 100 can win.
	requestEvery = 5 * time.Millisecond
	// maxInFlight bounds the requests that wait for one instance.
	maxInFlight = 48
	// hangUpAfter outlasts a freeze, so that the answers after one are heard.
	hangUpAfter = 12 * time.Second
	// recentWinners is how far back repeats reach when they want a pending issuance.
	recentWinners = 16
)

// crowd is the users of one coupon, and the record of what they were told.
type crowd struct {
	coupon int64

	mu      sync.Mutex
	answers []Answer
	users   []string
	winners []string // in the order of being shown their issuance
	holds   map[string]bool
	// doubters were not given a true answer, and have not asked again yet.
	doubters []string
}

// press sends requests until ctx ends, and then waits for their answers.
func (c *crowd) press(ctx context.Context, r *rand.Rand, instances []*instance) {
	var requests sync.WaitGroup
	defer requests.Wait()
	for tick := time.Tick(requestEvery); ctx.Err() == nil; <-tick {
		in := pick(r, instances...)
		if in.unlisted.Load() || in.inFlight.Load() >= maxInFlight {
			continue
		}
		switch roll := r.IntN(100); {
		case roll < 42:
			user := c.newUser()
			requests.Go(func() { c.claim(in, user) })
		case roll < 45: // a double click, which may reach two instances
			user, other := c.newUser(), pick(r, instances...)
			requests.Go(func() { c.claim(in, user) })
			if !other.unlisted.Load() {
				requests.Go(func() { c.claim(other, user) })
			}
		case roll < 47:
			users := []string{c.newUser(), c.oldUser(r), c.newUser(), c.newUser()}
			requests.Go(func() { c.claimAll(in, users) })
		case roll < 52:
			user := c.oldUser(r)
			requests.Go(func() { c.lookUp(in, user) })
		default:
			user := c.oldUser(r)
			requests.Go(func() { c.claim(in, user) })
		}
	}
}

func (c *crowd) newUser() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The fixed width keeps one name from being the start of another, for traps.
	c.users = append(c.users, fmt.Sprintf("user-%06d", len(c.users)))
	return c.users[len(c.users)-1]
}

// oldUser returns a doubter, a recent winner or any winner.
func (c *crowd) oldUser(r *rand.Rand) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch roll := r.IntN(4); {
	case roll == 0 && len(c.doubters) > 0:
		user := c.doubters[0]
		c.doubters = c.doubters[1:]
		return user
	case roll == 1:
		return pick(r, c.winners...)
	}
	return pick(r, c.winners[max(0, len(c.winners)-recentWinners):]...)
}

func (c *crowd) claim(in *instance, user string) {
	c.ask(in, []string{user}, false, func(ctx context.Context) ([]client.Answer, error) {
		answer, err := in.api.Claim(ctx, c.coupon, user)
		return []client.Answer{answer}, err
	})
}

func (c *crowd) claimAll(in *instance, users []string) []Answer {
	return c.ask(in, users, false, func(ctx context.Context) ([]client.Answer, error) {
		return in.api.IssueBatch(ctx, c.coupon, users)
	})
}

func (c *crowd) lookUp(in *instance, user string) {
	c.ask(in, []string{user}, true, func(ctx context.Context) ([]client.Answer, error) {
		held, err := in.api.Holding(ctx, c.coupon, user)
		return []client.Answer{{Code: done, Issuance: &held}}, err
	})
}

// ask makes one request, and records an answer for each of its users.
func (c *crowd) ask(in *instance, users []string, lookup bool, request func(context.Context) ([]client.Answer, error)) []Answer {
	in.inFlight.Add(1)
	defer in.inFlight.Add(-1)
	ctx, cancel := context.WithTimeout(context.Background(), hangUpAfter)
	defer cancel()

	upsets, began := in.upsets.Load(), time.Now()
	replies, err := request(ctx)
	span, running := Span{began, time.Now()}, upsets%2 == 0 && in.upsets.Load() == upsets

	answers := make([]Answer, len(users))
	for i, user := range users {
		a := Answer{Span: span, User: user, Code: codeOf(err), Lookup: lookup, Instance: in.index, Running: running}
		if a.Code == noAnswer {
			a.Cause = err
		}
		if err == nil {
			a.Code = replies[i].Code
			if held := replies[i].Issuance; held != nil {
				a.Shown = &Issuance{held.UserID, held.Serial, held.IssuedAt.UnixMilli()}
			}
		}
		answers[i] = a
	}
	c.record(answers)
	return answers
}

func codeOf(err error) string {
	switch code := client.Code(err); {
	case err == nil:
		return done
	case code == "":
		return noAnswer
	default:
		return code
	}
}

func (c *crowd) record(answers []Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers = append(c.answers, answers...)
	for _, a := range answers {
		switch {
		case c.holds[a.User]:
		case a.Shown != nil:
			c.holds[a.User], c.winners = true, append(c.winners, a.User)
		case !a.isTrue():
			c.doubters = append(c.doubters, a.User)
		}
	}
}

// since returns the answers that have arrived since about a moment.
func (c *crowd) since(moment time.Time) []Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := len(c.answers)
	for from > 0 && !c.answers[from-1].Ended.Before(moment) {
		from--
	}
	return slices.Clone(c.answers[from:])
}

// lastWinners returns up to n of the users who were last shown an issuance.
func (c *crowd) lastWinners(n int) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.winners[max(0, len(c.winners)-n):])
}
