package chaos

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/issuance"
	"coupond/test/testbed"
)

const (
	// patience bounds every wait for something that coupond must do by itself.
	patience  = time.Minute
	pollEvery = 20 * time.Millisecond
	// firstWinners is how many users win each coupon before the crowd comes.
	firstWinners = 8
	// largeBatch is more than one gate call takes.
	largeBatch = issuance.MaxBatch + 40
)

// drop is one deployment, from the creation of its coupons to the verdict.
type drop struct {
	schedule
	servers
	crowd
	operator operator
	t        *testing.T
	binary   string // "" for the true build
	dice     *rand.Rand

	database *testbed.Database
	// victim is whom a fault strikes if any one will do, and others are the rest.
	victim *instance
	others []*instance

	struckAt time.Time
	episodes []episode
	steps    []string
}

// play runs a schedule, and returns the drop and its breaches.
func play(t *testing.T, s schedule, binary string) (*drop, Breaches) {
	t.Log(s)
	d := openDrop(t, s, serversFor(t, s), binary)
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	clients.Go(func() { d.press(ctx, dice(s.seed, 4)) })
	clients.Go(func() { d.operator.work(ctx, dice(s.seed, 5)) })
	disperse := func() {
		cancel()
		clients.Wait()
		d.requests.Wait()
	}
	defer disperse()
	for _, f := range s.faults {
		if d.holdReason() == "" { // if not, the verdict will say so
			d.endure(f)
		}
	}
	disperse()
	return d, d.finish()
}

// openDrop starts a deployment on a new database, with coupons that have winners.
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
	d.victim, d.others, d.operator.crowd = d.fleet[0], d.fleet[1:], &d.crowd

	d.main = d.create("main", "main", s.stock)
	d.scarce = d.create("scarce", movingKey, 2*firstWinners)
	d.bulk = d.create("bulk", "bulk", 100)
	users := d.newUsers(firstWinners)
	for _, c := range d.coupons() {
		d.insist(c, users)
		c.keys = d.findKeys(c)
	}
	return d
}

func (d *drop) create(name, key string, total int64) *coupon {
	var created client.Coupon
	var err error
	d.await("a new coupon", func() bool { // its key makes that safe to repeat
		created, err = d.victim.api.Create(d.ctx(), client.Terms{Name: name, Key: key, TotalQuantity: total})
		return !isRetry(codeOf(err))
	})
	d.must(err)
	d.history.Created = append(d.history.Created, Terms{Coupon: created.ID, Total: total, Key: key})
	return &coupon{id: created.ID, ownKey: name, askers: map[string]bool{}, holds: map[string]bool{}}
}

// endure plays one fault in mid-drop, and waits until users have true answers again.
func (d *drop) endure(f fault) {
	d.awaitNoMark()
	if d.dice.IntN(3) == 0 {
		d.pauseBriefly()
	}
	// Whatever loads the gate afresh must remember this.
	d.operator.revoke(d.ctx(), d.dice, d.main)
	// The large batch may sell this out, in its first gate call or its second.
	d.change(d.bulk, Change{Total: new(d.total(d.bulk) + pick[int64](d.dice, 100, 100, largeBatch))})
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

// strike marks the start of a fault, which must find the drop in progress. A large batch
// sets off at the same moment.
func (d *drop) strike() {
	require.Less(d.t, d.gateCount(), d.total(d.main), "the coupon sold out before the fault")
	if !d.mainOnly.Load() {
		users := d.lastWinners(d.main, largeBatch/2)
		users = append(users, d.newUsers(largeBatch-len(users))...)
		d.sendBatch(d.dice, d.draw(d.dice, Claim, d.bulk, ""), users)
	}
	d.ration.Store(math.MaxInt32)
	d.struckAt = time.Now()
	d.note("strike")
}

// focus keeps every client off the side coupons, once their wins are stored, until the
// function that it returns is called.
func (d *drop) focus() (undo func()) {
	resume := d.operator.rest()
	d.mainOnly.Store(true)
	d.divert(d.fleet...)()
	return func() {
		d.mainOnly.Store(false)
		resume()
	}
}

// insist has users ask, on one instance after another, until each has a true answer.
func (d *drop) insist(of *coupon, users []string) (decided []Answer) {
	turn := d.dice.IntN(len(d.fleet))
	d.await("a true answer for every user", func() bool {
		turn++
		answers := d.claimAll(d.fleet[turn%len(d.fleet)], of, users)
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

// awaitFromEach waits until every instance has given a wanted answer to a claim of the
// main coupon made after a moment, and returns when the last of them first did.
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
