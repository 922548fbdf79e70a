package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"coupond/issuance"
)

// precheck is how much of the store is read before a batch is planned.
type precheck int

const (
	precheckNone    precheck = iota
	precheckSerials          // the coupons, and the rows that have the batch's serials
	precheckUsers            // also the rows that have the batch's users
)

// The most serial ranges, and the most users, that one query asks for.
const (
	rangesPerQuery = 200
	usersPerQuery  = 500
)

type (
	serialKey struct{ couponID, serial int64 }
	userKey   struct {
		couponID int64
		user     string
	}
)

// existing is what a precheck found in the store, and the rows that the plan has
// added since.
type existing struct {
	coupons map[int64]counters
	holders map[serialKey]string
	serials map[userKey]int64
}

func (x *existing) add(one issuance.Issuance) {
	x.holders[serialKey{one.CouponID, one.Serial}] = one.UserID
	x.serials[userKey{one.CouponID, one.UserID}] = one.Serial
}

// loadExisting reads the counters before the rows. In the other order, rows that
// another writer committed in between would look new and without room, and be parked.
// It takes no locks: a later change is caught by the unique keys or by [couponPlan.fits].
func (s *Store) loadExisting(ctx context.Context, entries []*issuance.Entry, level precheck) (*existing, error) {
	users := map[int64][]string{}
	for _, e := range entries {
		users[e.CouponID] = append(users[e.CouponID], e.Users...)
	}
	found := &existing{coupons: map[int64]counters{}, holders: map[serialKey]string{}, serials: map[userKey]int64{}}
	reads := []statement{s.readCounters(slices.Collect(maps.Keys(users)), "", found.coupons)}
	for ranges := range slices.Chunk(serialRanges(entries), rangesPerQuery) {
		reads = append(reads, statement{
			text: "SELECT coupon_id, serial, user_id FROM issuances WHERE " + strings.Join(ranges, " OR "), scan: intoStruct(found.add),
		})
	}
	if err := s.execAll(ctx, s.batches, reads...); err != nil || level < precheckUsers {
		return found, err
	}
	for couponID, ofCoupon := range users {
		stored, err := s.holdingsOf(ctx, s.batches, couponID, ofCoupon)
		if err != nil {
			return nil, err
		}
		for _, row := range stored {
			found.add(row.Issuance)
		}
	}
	return found, nil
}

// serialRanges returns SQL conditions that cover the entries' serials. Entries that
// follow each other share one.
func serialRanges(entries []*issuance.Entry) []string {
	type serialRange struct{ couponID, first, last int64 }
	sorted := slices.SortedFunc(slices.Values(entries), func(a, b *issuance.Entry) int {
		return cmp.Or(cmp.Compare(a.CouponID, b.CouponID), cmp.Compare(a.FirstSerial, b.FirstSerial))
	})
	var merged []serialRange
	for _, e := range sorted {
		n := len(merged) - 1
		if n >= 0 && merged[n].couponID == e.CouponID && e.FirstSerial <= merged[n].last+1 {
			merged[n].last = max(merged[n].last, e.LastSerial())
		} else {
			merged = append(merged, serialRange{e.CouponID, e.FirstSerial, e.LastSerial()})
		}
	}
	conditions := make([]string, len(merged))
	for i, r := range merged {
		conditions[i] = fmt.Sprintf("(coupon_id = %d AND serial BETWEEN %d AND %d)", r.couponID, r.first, r.last)
	}
	return conditions
}
