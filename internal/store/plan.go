package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"coupond/issuance"
)

// level is how much of the store a plan looks at first.
type precheck int

const (
	precheckNone    precheck = iota // nothing
	precheckSerials                 // the coupons, and the rows that have the batch's serials
	precheckUsers                   // also the rows that have the batch's users
)

// The most serial ranges, and the most users, that one look asks for.
const (
	lookRanges = 200
	lookUsers  = 500
)

// plan is what a batch will do to the store.
type plan struct {
	Written
	runs    []run
	letters []DeadLetter
	effects map[int64]*effect
	repeats bool
}

// run is the issuances [from, to) of an entry, all new.
type run struct {
	*issuance.Entry
	from, to int
}

// effect is what a plan does to one coupon.
type effect struct {
	uid  string
	rows int64
	// fence is the lowest fence, and oldestEpoch the lowest epoch, of the new rows.
	fence, oldestEpoch int64
	// parkedEpoch is the highest epoch of the parked issuances.
	parkedEpoch int64
}

// fits reports whether the coupon, now locked, still allows the effect.
func (e *effect) fits(c count) bool { return c.UID == e.uid && e.rows <= c.Room && c.Epoch <= e.fence }

// invalidatesGate reports whether the effect shows the coupon's present gate to be wrong:
// it issued what the store refuses, or was loaded without a row that comes late.
func (e *effect) invalidatesGate(c count) bool {
	return e.parkedEpoch >= max(c.Epoch, 1) || c.Epoch == c.LoadedEpoch && e.oldestEpoch < c.LoadedEpoch
}

func (p *plan) effectOf(e *issuance.Entry) *effect {
	if p.effects[e.CouponID] == nil {
		p.effects[e.CouponID] = &effect{uid: e.CouponUID, fence: math.MaxInt64, oldestEpoch: math.MaxInt64}
	}
	return p.effects[e.CouponID]
}

func (p *plan) add(e *issuance.Entry, from, to int) {
	if last := len(p.runs) - 1; last >= 0 && p.runs[last].Entry == e && p.runs[last].to == from {
		p.runs[last].to = to
	} else {
		p.runs = append(p.runs, run{e, from, to})
	}
	p.New += to - from
	effect := p.effectOf(e)
	effect.rows, effect.oldestEpoch = effect.rows+int64(to-from), min(effect.oldestEpoch, e.Epoch)
	if e.Fence != 0 {
		effect.fence = min(effect.fence, e.Fence)
	}
	if effect.uid != e.CouponUID {
		effect.fence = -1 // two coupons under one ID: only a look can tell which is ours
	}
}

func (s *Store) plan(ctx context.Context, entries []*issuance.Entry, level precheck) (*plan, error) {
	p := &plan{Written: Written{Results: make([]issuance.WriteResult, len(entries))}, effects: map[int64]*effect{}}
	if level == precheckNone {
		for _, e := range entries {
			p.add(e, 0, len(e.Users))
		}
		return p, nil
	}
	known, err := s.loadExisting(ctx, entries, level)
	if err != nil {
		return nil, err
	}
	for n, e := range entries {
		for i := range e.Users {
			p.Results[n] = max(p.Results[n], p.place(known, e, i))
		}
	}
	return p, nil
}

// place decides what becomes of an entry's i-th issuance.
func (p *plan) place(known *known, e *issuance.Entry, i int) issuance.WriteResult {
	coupon, one := known.counts[e.CouponID], e.Issuance(i)
	holder, serial := known.holders[serialKey{e.CouponID, one.Serial}], known.serials[userKey{e.CouponID, one.UserID}]
	var reason string
	switch {
	case coupon.UID != e.CouponUID:
		reason = "the store has no coupon with this ID and UID"
	case holder == one.UserID:
		p.repeats = true
		return issuance.Stored
	case e.Fence != 0 && coupon.Epoch > e.Fence:
		return issuance.Fenced
	case holder != "":
		reason = "another user holds this serial"
	case serial != 0:
		reason = fmt.Sprintf("the user already holds serial %d", serial)
	case p.effectOf(e).rows >= coupon.Room:
		reason = "the coupon's total is used up"
	default:
		known.note(one)
		p.add(e, i, i+1)
		return issuance.Stored
	}
	p.letters = append(p.letters, DeadLetter{Reason: reason, CouponUID: e.CouponUID, Epoch: e.Epoch, Issuance: one})
	if coupon.UID == e.CouponUID {
		p.effectOf(e).parkedEpoch = max(p.effectOf(e).parkedEpoch, e.Epoch)
	}
	return issuance.Parked
}

type (
	serialKey struct{ couponID, serial int64 }
	userKey   struct {
		couponID int64
		user     string
	}
)

// known is what a look found in the store, and what the plan has added.
type known struct {
	counts  map[int64]count
	holders map[serialKey]string
	serials map[userKey]int64
}

func (k *known) note(one issuance.Issuance) {
	k.holders[serialKey{one.CouponID, one.Serial}] = one.UserID
	k.serials[userKey{one.CouponID, one.UserID}] = one.Serial
}

// look reads the counters before the rows. In the other order, rows that another
// writer committed in between would look new and without room, and be parked. It
// takes no locks: what changes after it is caught by the keys or by [effect.fits].
func (s *Store) loadExisting(ctx context.Context, entries []*issuance.Entry, level precheck) (_ *known, err error) {
	users := map[int64][]string{}
	for _, e := range entries {
		users[e.CouponID] = append(users[e.CouponID], e.Users...)
	}
	k := &known{holders: map[serialKey]string{}, serials: map[userKey]int64{}}
	if k.counts, err = readCounts(ctx, s.batches, slices.Collect(maps.Keys(users)), ""); err != nil {
		return nil, err
	}
	for ranges := range slices.Chunk(serialRanges(entries), lookRanges) {
		if err := scanHoldings(ctx, s.batches, func(h issuance.Holding) { k.note(h.Issuance) }, "WHERE "+strings.Join(ranges, " OR ")); err != nil {
			return nil, err
		}
	}
	if level < precheckUsers {
		return k, nil
	}
	for couponID, ofCoupon := range users {
		stored, err := issuancesOf(ctx, s.batches, couponID, ofCoupon)
		if err != nil {
			return nil, err
		}
		for _, one := range stored {
			k.note(one)
		}
	}
	return k, nil
}

// serialRanges returns SQL conditions that cover the entries' serials.
func serialRanges(entries []*issuance.Entry) (ranges []string) {
	sorted := slices.SortedFunc(slices.Values(entries), func(a, b *issuance.Entry) int {
		return cmp.Or(cmp.Compare(a.CouponID, b.CouponID), cmp.Compare(a.FirstSerial, b.FirstSerial))
	})
	for i := 0; i < len(sorted); {
		first, last := sorted[i], sorted[i].LastSerial()
		for i++; i < len(sorted) && sorted[i].CouponID == first.CouponID && sorted[i].FirstSerial <= last+1; i++ {
			last = max(last, sorted[i].LastSerial())
		}
		ranges = append(ranges, fmt.Sprintf("(coupon_id = %d AND serial BETWEEN %d AND %d)", first.CouponID, first.FirstSerial, last))
	}
	return ranges
}
