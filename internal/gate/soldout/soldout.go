// Package soldout answers the crowd that arrives after a sell-out, which is nearly
// all of a drop, without a call to Redis.
//
// A sold-out coupon's holders cannot change until it is edited or recovered. An
// instance reads them once into a filter, and refuses a user who is certainly not
// among them; everyone else still goes to the gate. That is the gate's own answer,
// because:
//
//   - No gate sells again before every instance has seen the edit or recovery, or
//     knows its view to be stale; either ends the use of the filter.
//   - The filter is used only for a moment after the gate last said SOLD_OUT at the
//     same epoch and serial, so a closed gate or the end of the window is noticed.
package soldout

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	// trustFor is how long after a call was sent its SOLD_OUT stands for others.
	trustFor = 100 * time.Millisecond
	// A filter is built once the gate has refused minRefusals claims and a quarter
	// as many as there are holders, so that it always saves more than it costs.
	minRefusals = 100
	// maxHolders is the most in all filters together, at four bytes each. Beyond it,
	// coupons stay with the gate.
	maxHolders  = 5_000_000
	forgetAfter = time.Minute
	tendEvery   = 20 * time.Millisecond
)

// Config is what a [Cache] is made of.
type Config struct {
	Gate    issuance.Gate
	Holders func(context.Context, *issuance.Coupon) iter.Seq2[[]issuance.Issuance, error]
	// Fresh returns a coupon, or nil if this instance's view may be out of date.
	Fresh func(couponID int64, now time.Time) *issuance.Coupon
	// Refused is told, soon afterwards, how many claims were refused from memory.
	Refused func(couponID, claims int64)
}

// Cache knows the coupons that are sold out. It implements [issuance.Gate], in
// order to learn from the verdicts that pass through it.
type Cache struct {
	cfg  Config
	wake chan struct{}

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
	return &Cache{cfg: cfg, wake: make(chan struct{}, 1), sellOuts: map[int64]*sellOut{}}
}

// Refuses reports whether the gate would answer this claim with SOLD_OUT.
func (c *Cache) Refuses(couponID int64, user string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.sellOuts[couponID]
	if s == nil || s.holders == nil || s.holders.mayHave(user) {
		return false
	}
	if now := time.Now(); !now.Before(s.trustedUntil) || c.cfg.Fresh(couponID, now) != s.coupon {
		return false
	}
	s.refusedHere.Add(1)
	return true
}

// Decide implements [issuance.Gate].
func (c *Cache) Decide(ctx context.Context, call issuance.Call) (issuance.Verdict, error) {
	sent := time.Now()
	v, err := c.cfg.Gate.Decide(ctx, call)
	if refused := len(call.Users) - len(v.Held); err == nil && v.Refusal == issuance.SoldOut && v.Winners == nil && refused > 0 && !v.NeedsRepair {
		c.learn(call.Coupon, &v, refused, sent)
	}
	return v, err
}

func (c *Cache) learn(coupon *issuance.Coupon, v *issuance.Verdict, refused int, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sellOuts[coupon.ID]
	if s == nil || s.coupon != coupon || s.epoch != v.Epoch || s.serial != v.Serial {
		c.report(s)
		s = &sellOut{coupon: coupon, epoch: v.Epoch, serial: v.Serial}
		c.sellOuts[coupon.ID] = s
	}
	s.refusedByGate, s.lastCall = s.refusedByGate+int64(refused), sent

	// Only a call that was sent after the holders were read proves that they did not
	// change meanwhile.
	later := issuance.CouponView{Coupon: coupon, Issued: coupon.Total, Now: issuance.At(v.Now.Time().Add(trustFor + time.Millisecond))}
	if s.holders != nil && sent.After(s.builtAt) && later.State() == issuance.StateSoldOut {
		s.trustedUntil = sent.Add(trustFor)
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Cache) report(s *sellOut) {
	if s != nil && s.refusedHere.Load() > 0 {
		c.cfg.Refused(s.coupon.ID, s.refusedHere.Swap(0))
	}
}

// Run builds and forgets filters until ctx ends.
func (c *Cache) Run(ctx context.Context) error {
	for pace.Sleep(ctx, tendEvery) == nil {
		if s := c.tend(); s != nil {
			c.build(ctx, s)
			continue
		}
		select {
		case <-c.wake:
		case <-time.After(2 * trustFor):
		case <-ctx.Done():
		}
	}
	return nil
}

// tend reports and forgets, and returns a sell-out that has earned a filter, if any.
func (c *Cache) tend() (earned *sellOut) {
	c.mu.Lock()
	defer c.mu.Unlock()
	room := int64(maxHolders)
	for id, s := range c.sellOuts {
		if c.report(s); time.Since(s.lastCall) > forgetAfter {
			delete(c.sellOuts, id)
		} else if s.holders != nil {
			room -= s.coupon.Total
		}
	}
	for _, s := range c.sellOuts {
		if s.holders == nil && s.refusedByGate >= max(minRefusals, s.coupon.Total/4) && s.coupon.Total <= room {
			s.refusedByGate = 0 // after a failure, it must earn another try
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
