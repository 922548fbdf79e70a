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
//
// A freed coupon is treated alike, with the store in place of the gate and ENDED in
// place of SOLD_OUT. Its filter is used only for a moment after the store last showed
// the same count of issuances. That count rises with every new row, and whoever gives
// a freed coupon a row on purpose waits that moment out. A revoke or a purge adds no
// holder, and so leaves the filter right.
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
	// TrustFor is how long, from when a call was sent, its refusal may be repeated
	// to other users from memory.
	TrustFor = 100 * time.Millisecond
	// A filter is built once calls have refused minRefusals claims and a quarter
	// as many as there are holders, so that it always saves more than it costs.
	minRefusals = 100
	// maxHolders is the most in all filters together, at four bytes each. Beyond it,
	// coupons stay with the gate or the store.
	maxHolders  = 5_000_000
	forgetAfter = time.Minute
	// buildTimeout bounds the reading of one coupon's holders, for which other filters wait.
	buildTimeout = time.Minute
)

// Config is what a [Cache] is made of.
type Config struct {
	// Holders reads a gate's holders, and Rows those of a freed coupon.
	Holders func(context.Context, *issuance.Coupon) iter.Seq2[[]gate.Holder, error]
	Rows    func(ctx context.Context, couponID int64) iter.Seq2[[]issuance.Holding, error]
	// OnSale returns a coupon, which may be nil if it is freed. It returns false on hold,
	// and if this instance's cache may be out of date.
	OnSale func(couponID int64, now time.Time) (*issuance.Coupon, bool)
	// Refused is told, soon afterwards, how many claims got SOLD_OUT from memory.
	Refused func(couponID, claims int64)
}

// Cache implements [issuance.SoldOutCache].
type Cache struct {
	cfg Config

	mu       sync.RWMutex
	sellOuts map[int64]*sellOut
}

// sellOut is one coupon, sold out or freed, at one point of its life.
type sellOut struct {
	coupon        *issuance.Coupon
	epoch, serial int64

	refusedByCalls int64
	lastCall       time.Time
	holders        *filter
	builtAt        time.Time
	trustedUntil   time.Time
	refusedHere    atomic.Int64
}

// isOf reports whether the coupon is still as it was. Nothing opens a freed one again.
func (s *sellOut) isOf(coupon *issuance.Coupon) bool {
	if s.coupon.Freed {
		return coupon == nil || coupon.Freed
	}
	return coupon == s.coupon
}

// size is how many holders the coupon has, unless it is purged.
func (s *sellOut) size() int64 {
	if s.coupon.Freed {
		return s.serial
	}
	return s.coupon.Total
}

// refusalOf returns what those who come too late for a coupon are told.
func refusalOf(coupon *issuance.Coupon) issuance.Code {
	if coupon.Freed {
		return issuance.Ended
	}
	return issuance.SoldOut
}

// New returns a cache, whose Run the caller starts.
func New(cfg Config) *Cache {
	return &Cache{cfg: cfg, sellOuts: map[int64]*sellOut{}}
}

// Refusal implements [issuance.SoldOutCache].
func (c *Cache) Refusal(couponID int64, user string) issuance.Code {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.sellOuts[couponID]
	if s == nil || s.holders == nil || s.holders.mayHave(user) {
		return ""
	}
	now := time.Now()
	coupon, ok := c.cfg.OnSale(couponID, now)
	if !ok || !s.isOf(coupon) || !now.Before(s.trustedUntil) {
		return ""
	}
	s.refusedHere.Add(1)
	return refusalOf(s.coupon)
}

// Learn implements [issuance.SoldOutCache].
func (c *Cache) Learn(coupon *issuance.Coupon, v issuance.Verdict, sent time.Time) {
	if v.Winners != nil || v.NeedsRepair {
		return
	}
	var refused int64
	for _, outcome := range v.Outcomes {
		if outcome.Code == refusalOf(coupon) {
			refused++
		}
	}
	if refused == 0 {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sellOuts[coupon.ID]
	if s == nil || !s.isOf(coupon) || s.epoch != v.Epoch || s.serial != v.Serial {
		c.report(s)
		s = &sellOut{coupon: coupon, epoch: v.Epoch, serial: v.Serial}
		c.sellOuts[coupon.ID] = s
	}
	s.refusedByCalls += refused
	s.lastCall = sent

	// Only a call that was sent after the holders were read proves that they did not
	// change meanwhile.
	if s.holders != nil && sent.After(s.builtAt) && !endsSoon(coupon, v.Now) {
		s.trustedUntil = sent.Add(TrustFor)
	}
}

// endsSoon reports whether the right answer may turn from SOLD_OUT to ENDED while
// the gate's word is still trusted.
func endsSoon(coupon *issuance.Coupon, now issuance.Instant) bool {
	if coupon.Freed {
		return false
	}
	then := issuance.At(now.Time().Add(TrustFor + time.Millisecond))
	return coupon.EndedBy(then)
}

func (c *Cache) report(s *sellOut) {
	if s != nil && !s.coupon.Freed && s.refusedHere.Load() > 0 {
		c.cfg.Refused(s.coupon.ID, s.refusedHere.Swap(0))
	}
}

// Run builds and forgets filters until ctx ends.
func (c *Cache) Run(ctx context.Context) error {
	pace.Every(ctx, TrustFor/4, func(ctx context.Context) {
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
			room -= s.size()
		}
	}
	for _, s := range c.sellOuts {
		if s.holders == nil && s.refusedByCalls >= max(minRefusals, s.size()/4) && s.size() <= room {
			s.refusedByCalls = 0 // if building fails, the next try waits for as many again
			return s
		}
	}
	return nil
}

func (c *Cache) build(ctx context.Context, s *sellOut) {
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	read := c.readGate
	if s.coupon.Freed {
		read = c.readStore
	}
	holders := newFilter(s.size())
	if read(ctx, s.coupon, holders) {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.holders, s.builtAt = holders, time.Now()
	}
}

// readGate adds a gate's holders to a filter, and reports whether it found them all.
func (c *Cache) readGate(ctx context.Context, coupon *issuance.Coupon, into *filter) bool {
	var read int64
	for step, err := range c.cfg.Holders(ctx, coupon) {
		if err != nil {
			return false
		}
		for _, held := range step {
			into.add(held.UserID)
		}
		read += int64(len(step))
	}
	return read == coupon.Total
}

// readStore is [Cache.readGate] for a freed coupon. It need not count: a row that is
// missing has been purged, and its user is a holder no more.
func (c *Cache) readStore(ctx context.Context, coupon *issuance.Coupon, into *filter) bool {
	for rows, err := range c.cfg.Rows(ctx, coupon.ID) {
		if err != nil {
			return false
		}
		for _, row := range rows {
			into.add(row.UserID)
		}
	}
	return true
}
