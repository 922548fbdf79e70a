package chaos

import (
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"coupond/internal/gate"
	"coupond/issuance"
	"coupond/test/testbed"
)

const (
	moduleRoot = "../.."
	// pastLease is long enough for the others to give up on a silent instance.
	pastLease = 7500 * time.Millisecond
	// queuedWins is more than one of the smallest queues holds, and less than two do.
	queuedWins = 12
	// straggle is how long the victim's wins stay queued after the others', well
	// within its lease.
	straggle = time.Second
)

// Statements by which traps know what an instance is doing. If one changes, its
// trap does not fire, and the schedule fails.
const (
	sqlCountRows  = "SET issued_quantity = issued_quantity"
	sqlSaveCoupon = "UPDATE coupons SET coupon_key"
	sqlReadPeers  = "SELECT id, seen, settled"
	sqlRaiseEpoch = "(PRIMARY) SET epoch = "
	sqlMarkLoaded = "(PRIMARY) SET load_epoch = "
	sqlCommit     = "COMMIT"
)

// point is a moment in an instance's talk with a server: before a request arrives,
// or after it is carried out and before the instance knows.
type point struct {
	sql, script string
	// orScript counts in place of a script that is not always run.
	orScript   string
	carriedOut bool
}

// couponSaved is in the transaction of an edit.
var couponSaved = point{sql: sqlSaveCoupon, carriedOut: true}

// trap calls act on the first of the instances to pass all the points in turn,
// while its connection waits. The function that it returns waits for that.
func (d *drop) trap(among []*instance, points []point, act func(*instance)) (sprung func() *instance) {
	patterns := make([][]string, len(points))
	for i, p := range points {
		patterns[i] = d.patternsOf(p)
	}
	var first sync.Once
	caught := make(chan *instance, 1)
	var arm func(in *instance, next int)
	arm = func(in *instance, next int) {
		if next == len(points) {
			first.Do(func() {
				act(in)
				caught <- in
			})
			return
		}
		proxy, set := in.toStore, (*testbed.Proxy).OnRequest
		if points[next].script != "" {
			proxy = in.toRedis
		}
		if points[next].carriedOut {
			set = (*testbed.Proxy).OnReplyTo
		}
		passed := sync.OnceFunc(func() { arm(in, next+1) })
		for _, pattern := range patterns[next] {
			set(proxy, pattern, passed)
		}
	}
	for _, in := range among {
		arm(in, 0)
	}
	return func() *instance {
		d.await("the trap to fire", func() bool { return len(caught) > 0 })
		d.note("the trap fired")
		return <-caught
	}
}

// patternsOf returns the texts of which a request must have one to be at a point.
func (d *drop) patternsOf(p point) []string {
	switch {
	case p.script == "":
		return []string{p.sql}
	case p.orScript == "":
		return []string{d.loadScript(p.script)}
	}
	return []string{d.loadScript(p.script), d.loadScript(p.orScript)}
}

// freezeOnTheSpot is an act for a trap. What the instance was sending arrives only
// after it has woken, when it is stale.
func (d *drop) freezeOnTheSpot(in *instance) {
	in.freeze()
	d.linger(pastLease)
	in.thaw()
}

func (d *drop) awaitFired(trap *testbed.Trap) {
	select {
	case <-trap.Fired():
	case <-time.After(patience):
		d.t.Fatal("the trap did not fire")
	}
}

// loadScript returns the SHA1 of one of the gate's scripts. Loading it makes sure
// that the next call by that name runs it.
func (d *drop) loadScript(name string) string {
	sha, err := d.primary().Client().ScriptLoad(d.ctx(), gate.Source(name)).Result()
	d.must(err)
	return sha
}

// flusher returns an act for a trap, which empties the gate's Redis.
func (d *drop) flusher() func(*instance) {
	primary := d.primary()
	return func(*instance) { assert.NoError(d.t, primary.Client().FlushAll(d.ctx()).Err()) }
}

func (d *drop) flush() { d.flusher()(nil) }

// queueWins keeps instances from the store until they have wins on their way to it.
func (d *drop) queueWins(on ...*instance) {
	for _, in := range on {
		in.toStore.Cut()
	}
	// A small queue may fill up first, even with wins whose commit it has not heard of.
	cutAt, full := time.Now(), map[int]bool{}
	d.await("wins to queue up", func() bool {
		for _, a := range d.since(cutAt) {
			if a.Code == queueFull && a.Began.After(cutAt) {
				full[a.Instance] = true
			}
		}
		allFull := !slices.ContainsFunc(on, func(in *instance) bool { return !full[in.index] })
		// Through Kafka another instance may write them as fast as they come, and once
		// these are given up on they win no more.
		isLate := time.Since(cutAt) > issuance.InstanceLease*3/5
		return allFull || isLate || d.gateCount()-d.stored(d.main).Counter >= queuedWins
	})
}

// divert takes the crowd off instances, and waits until their wins are stored.
func (d *drop) divert(from ...*instance) (undo func()) {
	for _, in := range from {
		in.unlisted.Store(true)
	}
	for _, in := range from {
		d.await("the claims in flight to end", func() bool { return in.claiming.Load() == 0 })
	}
	d.drain()
	return func() {
		for _, in := range from {
			in.unlisted.Store(false)
		}
	}
}

// reconnect heals all that stands between instances and their servers.
func (d *drop) reconnect(instances ...*instance) {
	for _, in := range instances {
		for _, proxy := range in.proxies() {
			d.must(proxy.Heal())
		}
	}
}

// amidQueuedWins strikes while wins are queued all over the fleet.
func (d *drop) amidQueuedWins(harm func()) {
	d.queueWins(d.fleet...)
	d.strike()
	d.harmAndRelease(harm)
}

// harmAndRelease lets the queued wins go after the harm. The victim's go last, and
// meanwhile the latest winners open their wallets and try their luck again elsewhere:
// a recovery that did not wait for the victim would let them win twice.
func (d *drop) harmAndRelease(harm func()) {
	winners := d.lastWinners(d.main, 2*queuedWins)
	harm()
	d.reconnect(d.others...)
	var asking sync.WaitGroup
	for _, user := range winners[max(0, len(winners)-queuedWins):] {
		asking.Go(func() { d.add(d.others[0].ask(Request{Op: Wallet, User: user})) })
	}
	for range 5 {
		time.Sleep(straggle / 5)
		asking.Go(func() { d.claimAll(d.others[0], d.main, winners) })
	}
	d.reconnect(d.victim)
	asking.Wait()
}

// awaitTrouble proves that a fault has reached the users.
func (d *drop) awaitTrouble() {
	d.await("a claim to meet the fault", func() bool {
		for _, a := range d.since(d.struckAt) {
			if !a.isTrue() && a.Code != queueFull {
				return true
			}
		}
		return false
	})
}
