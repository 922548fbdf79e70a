package chaos

// Two faults at once may lose wins. The promises then give way only as far as a hold
// makes up for it: the wins that were at risk may be gone, and nothing is sold again.

// mayBeOnHold reports whether a permitted hold may have stood during a span.
func (c *checker) mayBeOnHold(during Span) bool {
	return c.store.Hold != "" && c.AtRisk != nil && during.Ended.After(c.AtRisk.Began)
}

// wasOnHold reports whether a hold stood throughout a span for certain.
func (c *checker) wasOnHold(during Span) bool {
	return !c.HeldAt.IsZero() && during.Began.After(c.HeldAt)
}

// excusedByHold reports whether an issuance may be lost, or get its row late.
func (c *checker) excusedByHold(i Issuance) bool {
	return c.mayBeOnHold(c.end) && c.AtRisk.Began.UnixMilli() <= i.IssuedAt && i.IssuedAt <= c.AtRisk.Ended.UnixMilli()
}

func (c *checker) noNeedlessHold() {
	if c.store.Hold != "" && c.AtRisk == nil {
		c.breaches.add(NoNeedlessHold, "the deployment is on hold: %s", c.store.Hold)
	}
}

// notSoldTwice wants no serial to go to two users, no win of a coupon after it has lost
// some, and no win at all on hold.
func (c *checker) notSoldTwice() {
	type unit struct{ coupon, serial int64 }
	owners := map[unit]string{}
	for _, row := range c.store.Rows {
		owners[unit{row.Coupon, row.Serial}] = row.User
	}
	lostSome := map[int64]bool{}
	for h, first := range c.firstShown {
		sold := unit{h.coupon, first.Shown.Serial}
		if owner, taken := owners[sold]; taken && owner != h.user {
			c.breaches.add(NotSoldTwice, "%v, and that serial is also %s's", first, owner)
		} else {
			owners[sold] = h.user
		}
		if c.rows[first.Shown.Issuance] == 0 {
			lostSome[h.coupon] = true
		}
	}
	for _, a := range c.Answers {
		switch {
		case a.Code != issued || a.Shown == nil:
		case c.wasOnHold(a.Span):
			c.breaches.add(NotSoldTwice, "%v on hold", a)
		case c.AtRisk != nil && a.Began.After(c.AtRisk.Ended) && lostSome[a.Shown.Coupon]:
			c.breaches.add(NotSoldTwice, "%v after the coupon had lost wins", a)
		}
	}
}
