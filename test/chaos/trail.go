package chaos

import (
	"fmt"
	"slices"
	"time"
)

// trail is the answers that may be about one user's issuance of one coupon, in the order
// of their arrival. It tells what the issuance's status may have been.
//
// That needs no search for an order of events, because each step happens at most once: a
// revoke is for good, and an order that has been released can never redeem again.
type trail []Answer

// mayHave reports whether a request that may have worked had been sent by a moment.
func (t trail) mayHave(op Op, order string, by time.Time) bool {
	return slices.ContainsFunc(t, func(a Answer) bool {
		return a.Op == op && a.Order == order && mayHaveWorked(a.Code) && !a.Began.After(by)
	})
}

// before returns the answers that had arrived before a moment.
func (t trail) before(moment time.Time) trail {
	n, _ := slices.BinarySearchFunc(t, moment, func(a Answer, moment time.Time) int { return a.Ended.Compare(moment) })
	return t[:n]
}

// showsRevoked ignores a bare REVOKED to a key, which may have been about another coupon.
func (t trail) showsRevoked() bool {
	return slices.ContainsFunc(t, func(a Answer) bool {
		return a.Code == revoked && a.Key == "" || a.Shown != nil && a.Shown.Status == statusRevoked
	})
}

func (t trail) showsReleased(order string) bool {
	return slices.ContainsFunc(t, func(a Answer) bool { return a.Op == Release && a.Order == order && a.Code == done })
}

// standingOrders returns the orders that held the issuance throughout a span for certain.
func (t trail) standingOrders(during Span) (orders []string) {
	for _, a := range t.before(during.Began) {
		if a.Shown == nil || a.Shown.Status != statusRedeemed || slices.Contains(orders, a.Shown.Order) {
			continue
		}
		if !t.mayHave(Release, a.Shown.Order, during.Ended) {
			orders = append(orders, a.Shown.Order)
		}
	}
	return orders
}

// mayBeRedeemedBy reports whether an order may have held the issuance during a span.
func (t trail) mayBeRedeemedBy(order string, during Span) bool {
	return t.mayHave(Redeem, order, during.Ended) && !t.before(during.Began).showsReleased(order)
}

// mayBeRedeemedByOther is mayBeRedeemedBy for any order but the given one.
func (t trail) mayBeRedeemedByOther(order string, during Span) bool {
	return slices.ContainsFunc(t, func(a Answer) bool {
		return a.Op == Redeem && a.Order != order && t.mayBeRedeemedBy(a.Order, during)
	})
}

// objectToStatus says why a holding cannot have had its status during a span, or "".
func (t trail) objectToStatus(h Holding, during Span) string {
	others := slices.DeleteFunc(t.standingOrders(during), func(order string) bool { return order == h.Order })
	switch {
	case h.Status != statusRevoked && t.before(during.Began).showsRevoked():
		return "it had been revoked"
	case h.Status == "": // a claim's answer says no more than that it is not revoked
		return ""
	case len(others) > 0:
		return fmt.Sprintf("%s had redeemed it", others[0])
	case h.Status == statusRevoked && !t.mayHave(Revoke, "", during.Ended):
		return "nobody had revoked it"
	case h.Status == statusRedeemed && !t.mayBeRedeemedBy(h.Order, during):
		return "that order had not redeemed it, or had been released"
	case h.Status != statusIssued && h.Status != statusRedeemed && h.Status != statusRevoked:
		return "no request leads to that status"
	}
	return ""
}

// objectToRace catches two requests that overlapped and both won, where only one can.
func (t trail) objectToRace(a Answer) string {
	justAfter := a.Ended.Add(time.Nanosecond)
	orders := t.standingOrders(Span{justAfter, justAfter})
	if len(orders) > 1 || len(orders) == 1 && t.before(justAfter).showsRevoked() {
		return fmt.Sprintf("it was spent twice, or spent and revoked, with no release: %v", orders)
	}
	return ""
}
