// Package soldout answers the crowd that arrives after a sell-out, which is nearly
// all of a drop, without a call to Redis.
//
// A sold-out coupon's holders cannot change until it is edited or recovered. An
// instance reads them once into a filter, and refuses a user who is certainly not
// among them; everyone else still goes to the gate. That is the gate's own answer,
// because:
//
//   - No gate sells again before every instance has seen the edit or recovery, or
//     knows its cache to be stale; either ends the use of the filter.
//   - The filter is used only for a moment after the gate last said SOLD_OUT at the
//     same epoch and serial, so a closed gate or the end of the window is noticed.
package soldout

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	// trustFor is how long, from when a gate call was sent, its SOLD_OUT may be
	// repeated to other users from memory.
	trustFor = 100 * time.Millisecond
	// A filter is built once the gate has refused minRefusals claims and a quarter
	// as many as there are holders, so that it always saves more than it costs.
	minRefusals = 100
	// maxHolders is the most in all filters together, at four bytes each. Beyond it,
	// coupons stay with the gate.
	maxHolders  = 5_000_000
	forgetAfter = time.Minute
)

// Config is what a [Cache] is made of.
type Config struct {
	Holders func(context.Context, *issuance.Coupon) iter.Seq2[[]gate.Holder, error]
	// OnSale returns a coupon, or nil on hold and if this instance's cache may be out of date.
	OnSale func(couponID int64, now time.Time) *issuance.Coupon
	// Refused is told, soon afterwards, how many claims were refused from memory.
	Refused func(couponID, claims int64)
}

// Cache implements [issuance.SoldOutCache].
type Cache struct {
	cfg Config

	mu       sync.RWMutex
	sellOuts map[int64]*sellOut
}

// sellOut is one coupon, sold out at one point of its life.
type sellOut struct {
	coupon        *issuance.Coupon
	epoch, serial int64

	refusedByGate int64
	lastCall      time.Time
	holders       *filter
	builtAt       time.Time
	trustedUntil  time.Time
	refusedHere   atomic.Int64
}

// New returns a cache, whose Run the caller starts.
func New(cfg Config) *Cache {
	return &Cache{cfg: cfg, sellOuts: map[int64]*sellOut{}}
}

// Refuses implements [issuance.SoldOutCache].
func (c *Cache) Refuses(couponID int64, user string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.sellOuts[couponID]
	if s == nil || s.holders == nil || s.holders.mayHave(user) {
		return false
	}
	if now := time.Now(); !now.Before(s.trustedUntil) || c.cfg.OnSale(couponID, now) != s.coupon {
		return false
	}
	s.refusedHere.Add(1)
	return true
}

// Learn implements [issuance.SoldOutCache].
func (c *Cache) Learn(coupon *issuance.Coupon, v issuance.Verdict, sent time.Time) {
	if v.Winners != nil || v.NeedsRepair {
		return
	}
	var refused int64
	for _, outcome := range v.Outcomes {
		if outcome.Code == issuance.SoldOut {
			refused++
		}
	}
	if refused == 0 {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sellOuts[coupon.ID]
	if s == nil || s.coupon != coupon || s.epoch != v.Epoch || s.serial != v.Serial {
		c.report(s)
		s = &sellOut{coupon: coupon, epoch: v.Epoch, serial: v.Serial}
		c.sellOuts[coupon.ID] = s
	}
	s.refusedByGate += refused
	s.lastCall = sent

	// Only a call that was sent after the holders were read proves that they did not
	// change meanwhile.
	if s.holders != nil && sent.After(s.builtAt) && !endsSoon(coupon, v.Now) {
		s.trustedUntil = sent.Add(trustFor)
	}
}

// endsSoon reports whether the right answer may turn from SOLD_OUT to ENDED while
// the gate's word is still trusted.
func endsSoon(coupon *issuance.Coupon, now issuance.Instant) bool {
	then := issuance.At(now.Time().Add(trustFor + time.Millisecond))
	return coupon.EndedBy(then)
}

func (c *Cache) report(s *sellOut) {
	if s != nil && s.refusedHere.Load() > 0 {
		c.cfg.Refused(s.coupon.ID, s.refusedHere.Swap(0))
	}
}

// Run builds and forgets filters until ctx ends.
func (c *Cache) Run(ctx context.Context) error {
	pace.Every(ctx, trustFor/4, func(ctx context.Context) {
		if s := c.pruneAndPick(); s != nil {
			c.build(ctx, s)
		}
	})
	return nil
}

// pruneAndPick reports the refusals and forgets the coupons that have gone quiet. It returns
// a sell-out that has had enough refusals to be worth a filter, if there is one.
func (c *Cache) pruneAndPick() *sellOut {
	c.mu.Lock()
	defer c.mu.Unlock()
	room := int64(maxHolders)
	for id, s := range c.sellOuts {
		c.report(s)
		if time.Since(s.lastCall) > forgetAfter {
			delete(c.sellOuts, id)
		} else if s.holders != nil {
			room -= s.coupon.Total
		}
	}
	for _, s := range c.sellOuts {
		if s.holders == nil && s.refusedByGate >= max(minRefusals, s.coupon.Total/4) && s.coupon.Total <= room {
			s.refusedByGate = 0 // if building fails, the next try waits for as many again
			return s
		}
	}
	return nil
}

func (c *Cache) build(ctx context.Context, s *sellOut) {
	holders, read := newFilter(s.coupon.Total), int64(0)
	for step, err := range c.cfg.Holders(ctx, s.coupon) {
		if err != nil {
			return
		}
		for _, held := range step {
			holders.add(held.UserID)
		}
		read += int64(len(step))
	}
	if read == s.coupon.Total {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.holders, s.builtAt = holders, time.Now()
	}
}
