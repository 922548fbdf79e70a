package chaos

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// requestEvery gives about 100 requests a second, of which 40 can win the main coupon.
	// Faults find wins on their way because the harness holds them up, not through load.
	requestEvery = 10 * time.Millisecond
	// lullShare is how much slower the crowd is while a drop only waits for time to pass.
	lullShare = 3
	// trickleShare is how much rarer newcomers are once their ration is used up.
	trickleShare = 8
	// maxInFlight bounds the claims that wait for one instance, and apart from them the
	// other requests, so that stalled wallets do not keep claims away.
	maxInFlight = 48
	// movingKey goes back and forth between the two side coupons.
	movingKey = "featured"
)

var orders = []string{"order-a", "order-b", "order-c"}

// crowd is the users of a drop, and the shop that redeems for them.
type crowd struct {
	record
	fleet []*instance
	// requests are those that nobody waits for until the crowd disperses.
	requests sync.WaitGroup
	// lull slows the crowd down, and mainOnly keeps it off the side coupons.
	lull, mainOnly atomic.Bool
	// ration is how many more newcomers may come at the full rate. After that they only
	// trickle, so that a fault which is slow to set up still finds stock.
	ration atomic.Int64
}

// press sends requests until ctx ends.
func (c *crowd) press(ctx context.Context, r *rand.Rand) {
	for tick := time.Tick(requestEvery); ctx.Err() == nil; <-tick {
		if c.lull.Load() && r.IntN(lullShare) > 0 {
			continue
		}
		some := c.main
		if r.IntN(3) == 0 && !c.mainOnly.Load() {
			some = pick(r, c.scarce, c.bulk)
		}
		const newcomers = 36 // in a hundred requests
		roll := r.IntN(100)
		if roll < newcomers && c.ration.Add(-1) < 0 && r.IntN(trickleShare) > 0 {
			continue
		}
		switch {
		case roll < 31:
			c.send(r, c.draw(r, Claim, c.main, c.newUser()))
		case roll < 34: // a double click, which may reach two instances
			claim := c.draw(r, Claim, c.main, c.newUser())
			c.send(r, claim)
			c.send(r, claim)
		case roll < newcomers:
			batch := c.draw(r, Claim, some, "")
			c.sendBatch(r, batch, []string{c.newUser(), c.oldUser(r, some), c.newUser(), c.newUser()})
		case roll < 56: // on a side coupon, this makes a wallet of several items
			c.send(r, c.draw(r, Claim, some, c.oldUser(r, c.main)))
		case roll < 86:
			c.send(r, c.draw(r, Claim, some, c.oldUser(r, some)))
		case roll < 91:
			c.send(r, c.draw(r, LookUp, some, c.oldUser(r, some)))
		case roll < 96:
			c.send(r, Request{Op: Wallet, User: c.oldUser(r, some), InPerson: r.IntN(2) == 0})
		case roll < 98:
			c.send(r, c.draw(r, Read, some, c.oldUser(r, some)))
		default:
			c.shop(r, some, c.oldUser(r, some))
		}
	}
}

// draw returns a request that names a coupon in one of the ways there are, and that comes
// from the user if it can and the dice say so.
func (c *crowd) draw(r *rand.Rand, op Op, about *coupon, user string) Request {
	request := Request{Op: op, User: user}
	request.InPerson = user != "" && (op == Claim || op == LookUp || op == Read) && r.IntN(3) == 0
	switch roll := r.IntN(5); {
	case roll == 0:
		request.Key = about.ownKey
	case roll <= 2 && about != c.main:
		request.Key = movingKey
	default:
		request.Coupon = about.id
	}
	return request
}

// shop has two orders race for an issuance, and goes on to release and redeem it.
func (c *crowd) shop(r *rand.Rand, of *coupon, user string) {
	step := func(op Op) Request {
		request := c.draw(r, op, of, user)
		request.Order = pick(r, orders...)
		return request
	}
	c.send(r, step(Redeem))
	c.send(r, step(Redeem), step(Release), step(pick(r, Redeem, Release)), c.draw(r, LookUp, of, user))
}

// send makes requests one after another, each to any instance, and does not wait for them.
func (c *crowd) send(r *rand.Rand, requests ...Request) {
	via := make([]*instance, len(requests))
	for i := range via {
		via[i] = pick(r, c.fleet...)
	}
	c.requests.Go(func() {
		for i, request := range requests {
			via[i].ifOpen(request.Op, func() { c.add(via[i].ask(request)) })
		}
	})
}

// sendBatch is send for a batch of claims.
func (c *crowd) sendBatch(r *rand.Rand, batch Request, users []string) {
	via := pick(r, c.fleet...)
	c.requests.Go(func() { via.ifOpen(Claim, func() { c.add(via.askBatch(batch, users)...) }) })
}

// claimAll sends a batch to an instance, listed or not, and waits for the answers.
func (c *crowd) claimAll(via *instance, of *coupon, users []string) []Answer {
	answers := via.askBatch(Request{Op: Claim, Coupon: of.id}, users)
	c.add(answers...)
	return answers
}

// linger lets time pass, at little cost. The crowd is back in full for what comes next.
func (c *crowd) linger(length time.Duration) {
	const edge = 300 * time.Millisecond
	end := time.Now().Add(length)
	time.Sleep(min(edge, length))
	c.lull.Store(true)
	time.Sleep(time.Until(end) - edge)
	c.lull.Store(false)
	time.Sleep(time.Until(end))
}
