package store

import (
	"context"
	"fmt"
	"math"

	"coupond/issuance"
)

// plan is what one batch will do to the store.
type plan struct {
	Written
	inserts []insertRun
	letters []DeadLetter
	// coupons has what the batch does to each coupon, by ID.
	coupons map[int64]*couponPlan
	// hasRepeats says that some of the batch's issuances have their row already.
	hasRepeats bool
}

// insertRun is the issuances [from, to) of an entry, all new.
type insertRun struct {
	*issuance.Entry
	from, to int
}

// couponPlan is what a batch does to one coupon.
type couponPlan struct {
	uid string
	// mixedUIDs says that the batch has two different coupons under this ID.
	mixedUIDs bool
	rows      int64
	// These are the lowest fence and the lowest epoch among the new rows.
	lowestFence, lowestEpoch int64
	// highestParkedEpoch is the highest among the parked issuances, or 0 for none.
	highestParkedEpoch int64
}

// fits reports whether the coupon, now locked, still allows what was planned.
func (p *couponPlan) fits(c counters) bool {
	return !p.mixedUIDs && !c.Purged && c.UID == p.uid && p.rows <= c.Room && c.Epoch <= p.lowestFence
}

// invalidatesGate reports whether the batch proves the coupon's present gate wrong.
func (p *couponPlan) invalidatesGate(c counters) bool {
	issuedWhatIsRefused := p.highestParkedEpoch > 0 && p.highestParkedEpoch >= c.Epoch
	isLoaded := c.Epoch == c.LoadedEpoch
	missedALateRow := isLoaded && p.lowestEpoch < c.LoadedEpoch
	return issuedWhatIsRefused || missedALateRow
}

// plan decides what becomes of each issuance. Without a precheck it takes all for new.
func (s *Store) plan(ctx context.Context, entries []*issuance.Entry, level precheck) (*plan, error) {
	p := &plan{Written: Written{Results: make([]issuance.WriteResult, len(entries))}, coupons: map[int64]*couponPlan{}}
	if level == precheckNone || len(entries) == 0 {
		for _, e := range entries {
			p.addRows(e, 0, e.Size())
		}
		return p, nil
	}
	found, err := s.loadExisting(ctx, entries, level)
	if err != nil {
		return nil, err
	}
	for n, e := range entries {
		for i := range e.Users {
			// An entry's result is the worst of its issuances'.
			p.Results[n] = max(p.Results[n], p.place(found, e, i))
		}
	}
	return p, nil
}

// place decides what becomes of an entry's i-th issuance.
func (p *plan) place(found *existing, e *issuance.Entry, i int) issuance.WriteResult {
	one := e.Issuance(i)
	coupon := found.coupons[e.CouponID]
	holderOfSerial := found.holders[serialKey{e.CouponID, one.Serial}]
	serialOfUser := found.serials[userKey{e.CouponID, one.UserID}]
	var reason string
	switch {
	case coupon.UID != e.CouponUID:
		reason = "the store has no coupon with this ID and UID"
	case holderOfSerial == one.UserID, coupon.Purged: // a purged coupon has had all its rows
		p.hasRepeats = true
		return issuance.Stored
	case e.Fence != 0 && coupon.Epoch > e.Fence:
		return issuance.Fenced
	case holderOfSerial != "":
		reason = "another user holds this serial"
	case serialOfUser != 0:
		reason = fmt.Sprintf("the user already holds serial %d", serialOfUser)
	case p.forCoupon(e).rows >= coupon.Room:
		reason = "the coupon's total is used up"
	default:
		found.add(one)
		p.addRows(e, i, i+1)
		return issuance.Stored
	}
	p.letters = append(p.letters, DeadLetter{Reason: reason, CouponUID: e.CouponUID, Epoch: e.Epoch, Issuance: one})
	if coupon.UID == e.CouponUID {
		planned := p.forCoupon(e)
		planned.highestParkedEpoch = max(planned.highestParkedEpoch, e.Epoch)
	}
	return issuance.Parked
}

// addRows plans to insert an entry's issuances [from, to).
func (p *plan) addRows(e *issuance.Entry, from, to int) {
	last := len(p.inserts) - 1
	if last >= 0 && p.inserts[last].Entry == e && p.inserts[last].to == from {
		p.inserts[last].to = to
	} else {
		p.inserts = append(p.inserts, insertRun{e, from, to})
	}
	p.New += to - from

	planned := p.forCoupon(e)
	planned.rows += int64(to - from)
	planned.lowestEpoch = min(planned.lowestEpoch, e.Epoch)
	if e.Fence != 0 {
		planned.lowestFence = min(planned.lowestFence, e.Fence)
	}
	if planned.uid != e.CouponUID {
		planned.mixedUIDs = true
	}
}

// forCoupon returns the plan for an entry's coupon, which it starts if there is none.
func (p *plan) forCoupon(e *issuance.Entry) *couponPlan {
	if p.coupons[e.CouponID] == nil {
		p.coupons[e.CouponID] = &couponPlan{uid: e.CouponUID, lowestFence: math.MaxInt64, lowestEpoch: math.MaxInt64}
	}
	return p.coupons[e.CouponID]
}
