package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

const (
	// patience bounds every wait for something that coupond must do by itself.
	patience  = time.Minute
	pollEvery = 20 * time.Millisecond
	// strandedAfter is how long users go on asking for stock that the store still has.
	strandedAfter = 20 * time.Second
	// How many users ask together at the end: new ones, and those who asked before.
	newAtOnce, oldAtOnce = 32, 250
)

// drop is one coupon on one deployment, from its creation to the verdict.
type drop struct {
	schedule
	servers
	crowd
	t      *testing.T
	binary string // "" for the true build
	dice   *rand.Rand

	database *testbed.Database
	fleet    []*instance
	// victim is whom a fault strikes if any one will do, and others are the rest.
	victim *instance
	others []*instance
	// keys is the start of the names of the gate's keys.
	keys string

	history  History
	struckAt time.Time
	episodes []episode
	steps    []string
}

// play runs a schedule, and returns the drop and its breaches.
func play(t *testing.T, s schedule, binary string) (*drop, Breaches) {
	t.Log(s)
	d := openDrop(t, s, serversFor(t, s), binary)
	ctx, cancel := context.WithCancel(t.Context())
	var pressing sync.WaitGroup
	pressing.Go(func() { d.press(ctx, dice(s.seed, 4), d.fleet) })
	disperse := func() {
		cancel()
		pressing.Wait()
	}
	defer disperse()
	for _, f := range s.faults {
		d.endure(f)
	}
	disperse()
	return d, d.finish()
}

// openDrop starts a deployment on a new database, with a coupon that has winners.
func openDrop(t *testing.T, s schedule, on servers, binary string) *drop {
	d := &drop{schedule: s, servers: on, t: t, binary: binary, dice: dice(s.seed, 3), database: on.newDatabase(t)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%v\n%s", s, strings.Join(d.steps, "\n"))
		}
	})
	for i := range s.instances {
		d.fleet = append(d.fleet, d.startInstance(i))
	}
	d.victim, d.others, d.holds = d.fleet[0], d.fleet[1:], map[string]bool{}

	began := time.Now()
	coupon, err := d.victim.api.Create(t.Context(), client.Terms{Name: "Chaos", TotalQuantity: s.stock})
	require.NoError(t, err)
	d.coupon, d.history.Edits = coupon.ID, []Edit{{Span{began, time.Now()}, s.stock, done}}
	d.insist(d.newUsers(newAtOnce))
	d.keys = d.findKeys()
	return d
}

// endure plays one fault in mid-drop, and waits until the next may come.
func (d *drop) endure(f fault) {
	if d.dice.IntN(3) == 0 {
		d.pauseBriefly()
	}
	d.restock()
	d.struckAt = time.Time{}
	d.note("next: " + f.name)
	f.play(d)
	require.False(d.t, d.struckAt.IsZero(), "%s did not strike", f.name)

	healedAt := time.Now()
	d.note("healed")
	resumedAt := d.awaitFromEach("a true answer", healedAt, Answer.isTrue)
	d.drain()
	d.note("drained")
	d.episodes = append(d.episodes, episode{f.name, d.struckAt, d.since(d.struckAt), resumedAt.Sub(healedAt)})
}

// strike marks the start of a fault, which must find the drop in progress.
func (d *drop) strike() {
	require.Less(d.t, d.gateCount(), d.total(), "the coupon sold out before the fault")
	d.struckAt = time.Now()
	d.note("strike")
}

// finish lets users ask until the stock is gone and nobody is in doubt, and checks.
func (d *drop) finish() Breaches {
	for giveUpAt := time.Now().Add(strandedAfter); ; time.Sleep(10 * pollEvery) {
		for !slices.ContainsFunc(d.insist(d.newUsers(newAtOnce)), Answer.denies) && int64(len(d.winners)) <= 2*d.total() {
			giveUpAt = time.Now().Add(strandedAfter)
		}
		d.drain()
		if stored := d.stored(); d.history.Archived || stored.Counter >= stored.Total || time.Now().After(giveUpAt) {
			break
		}
	}
	for users := range slices.Chunk(d.users, oldAtOnce) {
		d.insist(users)
	}
	d.drain()
	d.history.Answers = d.answers
	return Check(d.history, d.storedWithRows())
}

func (d *drop) newUsers(n int) []string {
	users := make([]string, n)
	for i := range users {
		users[i] = d.newUser()
	}
	return users
}

// insist has users ask, on one instance after another, until each has a true answer.
func (d *drop) insist(users []string) (decided []Answer) {
	turn := len(d.users)
	d.await("a true answer for every user", func() bool {
		turn++
		answers := d.claimAll(d.fleet[turn%len(d.fleet)], users)
		users = nil
		for _, a := range answers {
			if a.isTrue() {
				decided = append(decided, a)
			} else {
				users = append(users, a.User)
			}
		}
		return len(users) == 0
	})
	return decided
}

// awaitFromEach waits until every instance has given a wanted answer to a request
// made after a moment, and returns when the last of them first did.
func (d *drop) awaitFromEach(what string, after time.Time, wanted func(Answer) bool) (at time.Time) {
	heard, from := map[int]bool{}, after
	d.await(what+" from every instance", func() bool {
		for _, a := range d.since(from) {
			if from = a.Ended; !heard[a.Instance] && a.Began.After(after) && wanted(a) {
				heard[a.Instance], at = true, a.Ended
			}
		}
		return len(heard) == len(d.fleet)
	})
	return at
}

// awaitWins waits until users have won on every instance.
func (d *drop) awaitWins() {
	d.awaitFromEach("a win", time.Now(), func(a Answer) bool { return a.Code == issued })
}

func (d *drop) await(what string, reached func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(pollEvery) {
		if time.Now().After(deadline) {
			d.t.Fatalf("waited %s for %s; the answers of the last second: %s", patience, what, tally(d.since(time.Now().Add(-time.Second))))
		}
	}
}

// note puts the time on a step, for reading beside the servers' logs.
func (d *drop) note(step string) {
	d.steps = append(d.steps, time.Now().Format("15:04:05.000 ")+step)
}
