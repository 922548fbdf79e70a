package chaos

import (
	"cmp"
	"fmt"
	"slices"
)

// finalCodes has the codes that a request of each kind may end in here, beside
// COUPON_NOT_FOUND. A list has NOT_ISSUED for an item that it lacks.
var finalCodes = map[Op][]string{
	Claim:   {issued, alreadyIssued, revoked, ended, paused, soldOut},
	LookUp:  {done, notIssued},
	Wallet:  {done, notIssued},
	List:    {done, notIssued},
	Redeem:  {done, notIssued, revoked, alreadyRedeemed, orderReleased},
	Release: {done, notIssued},
	Revoke:  {done, notIssued, alreadyRedeemed},
	Read:    {done},
	Audit:   {done, problemsFound, onlyParked},
}

// answersAreTrue wants each final answer to be right as of some moment during its request,
// given every change that was answered before it. A retry code is always allowed.
//
// The methods below return their objection to an answer, or "" if they have none.
func (c *checker) answersAreTrue() {
	for _, a := range c.Answers {
		if why := c.objectTo(a); why != "" {
			c.breaches.add(AnswerIsTrue, "%v, but %s", a, why)
		}
	}
	for _, e := range c.Edits {
		if why := c.objectToEdit(e); why != "" {
			c.breaches.add(AnswerIsTrue, "%v, but %s", e, why)
		}
	}
}

// objectTo accepts an answer that is right for any coupon that the request may have named.
func (c *checker) objectTo(a Answer) string {
	if isRetry(a.Code) || a.Code == couponNotFound && a.Key != "" && c.keyMayBeFree(a.Key, a.Span) {
		return ""
	}
	why := "no coupon had that key"
	for _, coupon := range c.named(a) {
		if why = c.objectAsTo(coupon, a); why == "" {
			break
		}
	}
	return why
}

func (c *checker) objectAsTo(coupon int64, a Answer) string {
	mayBeUnseen := a.InPerson && c.mayBeHidden(true, coupon, a.Span)
	switch {
	case a.Code == couponNotFound:
		return unless(mayBeUnseen, "the coupon was there to see")
	case !slices.Contains(finalCodes[a.Op], a.Code):
		return "that is no answer to such a request"
	case a.Op == Wallet && a.Code == notIssued && mayBeUnseen:
		return ""
	case a.InPerson && !c.mayBeHidden(false, coupon, a.Span):
		return "the coupon was hidden"
	case a.Op == Read:
		return unless(a.Terms.Coupon == coupon && c.mayHaveTerms(*a.Terms, a.Span), "those were not the terms")
	case a.Op == Audit:
		return c.objectToAudit(a)
	case a.denies():
		return cmp.Or(c.objectToDenial(coupon, a), c.objectToVerdict(coupon, a))
	case a.Code == issued:
		return cmp.Or(c.objectToShown(coupon, a), c.objectToVerdict(coupon, a))
	case a.Code == alreadyIssued || a.Code == done:
		return c.objectToShown(coupon, a)
	}
	return c.objectToRefusal(coupon, a)
}

func unless(right bool, objection string) string {
	if right {
		return ""
	}
	return objection
}

func (c *checker) objectToDenial(coupon int64, a Answer) string {
	first, holds := c.firstShown[holder{coupon, a.User}]
	if holds && first.Ended.Before(a.Began) && !c.excusedByHold(first.Shown.Issuance) {
		return fmt.Sprint("the user held it since ", first)
	}
	return ""
}

// objectToVerdict judges what a claim by a user who held nothing was told, in the order
// of precedence that the API documents.
func (c *checker) objectToVerdict(coupon int64, a Answer) string {
	switch {
	case a.Op != Claim:
		return ""
	case a.Code == paused && c.mayBeOnHold(a.Span):
		return ""
	case a.Code == ended:
		return unless(c.mayBeArchived(true, coupon, a.Span), "the coupon was not archived")
	case !c.mayBeArchived(false, coupon, a.Span):
		return "the coupon was archived"
	case a.Code == paused:
		return unless(c.mayBePaused(true, coupon, a.Span), "the coupon was not paused")
	case !c.mayBePaused(false, coupon, a.Span):
		return "the coupon was paused"
	case a.Code == soldOut:
		if gone, total := c.stock[coupon].most(a.Span), slices.Min(c.totals(coupon, a.Span)); gone < total {
			return fmt.Sprintf("at most %d of %d were gone", gone, total)
		}
	}
	return ""
}

// objectToShown judges an answer that contains an issuance. The other promises see to it
// that the issuance is real.
func (c *checker) objectToShown(coupon int64, a Answer) string {
	h := holder{coupon, a.User}
	switch {
	case a.Shown == nil:
		return "it has no issuance"
	case a.Shown.holder() != h:
		return fmt.Sprintf("the issuance is %s's of coupon %d, and the request was about coupon %d", a.Shown.User, a.Shown.Coupon, coupon)
	case a.Op == Redeem && (a.Shown.Status != statusRedeemed || a.Shown.Order != a.Order),
		a.Op == Release && a.Shown.Order == a.Order,
		a.Op == Revoke && a.Shown.Status != statusRevoked:
		return "the request did not take effect"
	case a.Op == Redeem || a.Op == Revoke:
		if why := c.trails[h].objectToRace(a); why != "" {
			return why
		}
	}
	return c.trails[h].objectToStatus(*a.Shown, a.Span)
}

// objectToRefusal judges a refusal that is about the status of an issuance.
func (c *checker) objectToRefusal(coupon int64, a Answer) string {
	t := c.trails[holder{coupon, a.User}]
	switch a.Code {
	case revoked:
		return t.objectToStatus(Holding{Status: statusRevoked}, a.Span)
	case orderReleased:
		return unless(t.mayHave(Release, a.Order, a.Ended), "nobody had released that order")
	default:
		return unless(t.mayBeRedeemedByOther(a.Order, a.Span), "no other order held it")
	}
}

func (c *checker) objectToAudit(a Answer) string {
	if a.Code == done {
		return unless(!c.wasOnHold(a.Span), "the deployment was on hold")
	}
	// A win that nobody was shown may be parked. One that was shown breaks [WinIsKept].
	if a.Code == onlyParked {
		return unless(slices.Contains(c.store.Parked, a.Coupon), "the coupon has no dead letters")
	}
	return unless(c.mayBeOnHold(a.Span), "nothing was to go wrong")
}

func (c *checker) objectToEdit(e Edit) string {
	switch {
	case isRetry(e.Code):
		return ""
	case e.Code == done:
		return unless(e.Archived != nil || c.mayBeArchived(false, e.Coupon, e.Span), "the coupon was archived")
	case e.Code == ended:
		return unless(c.mayBeArchived(true, e.Coupon, e.Span), "the coupon was not archived")
	case e.Code == totalBelowIssued && e.Total != nil:
		return unless(c.stock[e.Coupon].most(e.Span) > *e.Total, "no more than that were gone")
	case e.Code == keyTaken && e.Key != nil:
		taken := slices.ContainsFunc(c.withKey(*e.Key, e.Span), func(other int64) bool { return other != e.Coupon })
		return unless(taken, "no other coupon had the key")
	}
	return "that is no answer to such a request"
}
