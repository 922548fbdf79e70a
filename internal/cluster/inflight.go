package cluster

import (
	"sync"

	"coupond/issuance"
)

// permits counts the gate calls whose winners are not handed on yet, by the
// revision that each had seen.
type permits struct {
	mu   sync.Mutex
	seen int64
	open map[int64]int
}

// Begin
func (c *Member) Begin(couponID int64) issuance.InFlight {
	p := &c.permits
	p.mu.Lock()
	revision := p.seen
	p.open[revision]++
	p.mu.Unlock()

	// The coupon is read last, so that it is at least as new as the revision and as
	// the poll that made this instance a member.
	mayWin := c.pulse.isMember()
	return issuance.InFlight{Coupon: c.Get(couponID), MayWin: mayWin, Done: func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.open[revision]--; p.open[revision] == 0 {
			delete(p.open, revision)
			if revision < p.seen {
				c.wake()
			}
		}
	}}
}

func (p *permits) see(revision int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen = revision
}

func (p *permits) progress() (seen, settled int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	settled = p.seen
	for revision := range p.open {
		settled = min(settled, revision)
	}
	return p.seen, settled
}
