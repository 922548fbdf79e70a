package coupons

import (
	"context"
	"sync"
	"time"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/issuance"
)

// An instance adds its counts to those in Redis after a pause that grows with the number of
// busy coupons, since each costs Redis two commands.
const (
	shortestTallyPause  = 250 * time.Millisecond
	tallyPausePerCoupon = 2 * time.Millisecond
	longestTallyPause   = 2 * time.Second
)

// Tallies counts each coupon's answers by code, for [Service.Stats].
type Tallies struct {
	gate  *gate.Gate
	cache *cluster.Cache

	mu       sync.Mutex
	byCoupon map[int64]gate.Tally
}

// NewTallies returns empty tallies, whose Run the caller starts.
func NewTallies(g *gate.Gate, cache *cluster.Cache) *Tallies {
	return &Tallies{gate: g, cache: cache, byCoupon: map[int64]gate.Tally{}}
}

// Add counts the answers of one batch.
func (t *Tallies) Add(couponID int64, outcomes []issuance.Outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tally := t.of(couponID)
	for i := range outcomes {
		tally[outcomes[i].Code]++
	}
}

// AddSoldOut counts claims that were refused from memory.
func (t *Tallies) AddSoldOut(couponID, claims int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.of(couponID)[issuance.SoldOut] += claims
}

func (t *Tallies) of(couponID int64) gate.Tally {
	if t.byCoupon[couponID] == nil {
		t.byCoupon[couponID] = gate.Tally{}
	}
	return t.byCoupon[couponID]
}

// Run sends the counts to Redis until ctx ends.
func (t *Tallies) Run(ctx context.Context) error {
	for pause := shortestTallyPause; pace.Sleep(ctx, pause) == nil; {
		counted := t.take()
		_ = t.gate.AddTallies(ctx, counted) // a gap in a chart is no harm
		pause = min(max(time.Duration(len(counted))*tallyPausePerCoupon, shortestTallyPause), longestTallyPause)
	}
	return nil
}

// take returns the counts since the last call, but for coupons that are freed from Redis.
func (t *Tallies) take() map[*issuance.Coupon]gate.Tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	counted := map[*issuance.Coupon]gate.Tally{}
	for id, tally := range t.byCoupon {
		if c := t.cache.Get(id); c != nil && !c.Freed {
			counted[c] = tally
		}
	}
	clear(t.byCoupon)
	return counted
}
