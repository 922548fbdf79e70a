package chaos

import "slices"

// possible returns the values that one term of a coupon may have had during a span: that
// of the last edit that had succeeded before it, and those of later ones that may have.
func possible[T any](h *History, coupon int64, during Span, first func(Terms) T, set func(Change) *T) []T {
	var created Terms
	if i := slices.IndexFunc(h.Created, func(t Terms) bool { return t.Coupon == coupon }); i >= 0 {
		created = h.Created[i]
	}
	values := []T{first(created)}
	for _, e := range h.Edits {
		switch value := set(e.Change); {
		case e.Coupon != coupon || value == nil || e.Began.After(during.Ended):
		case e.Code == done && e.Ended.Before(during.Began):
			values = append(values[:0], *value)
		case mayHaveWorked(e.Code):
			values = append(values, *value)
		}
	}
	return values
}

func (h *History) totals(coupon int64, during Span) []int64 {
	return possible(h, coupon, during, func(t Terms) int64 { return t.Total }, func(c Change) *int64 { return c.Total })
}

func (h *History) keys(coupon int64, during Span) []string {
	return possible(h, coupon, during, func(t Terms) string { return t.Key }, func(c Change) *string { return c.Key })
}

func (h *History) mayBePaused(is bool, coupon int64, during Span) bool {
	return slices.Contains(possible(h, coupon, during, func(t Terms) bool { return t.Paused }, func(c Change) *bool { return c.Paused }), is)
}

func (h *History) mayBeHidden(is bool, coupon int64, during Span) bool {
	return slices.Contains(possible(h, coupon, during, func(t Terms) bool { return t.Hidden }, func(c Change) *bool { return c.Hidden }), is)
}

func (h *History) mayBeArchived(is bool, coupon int64, during Span) bool {
	return slices.Contains(possible(h, coupon, during, func(t Terms) bool { return t.Archived }, func(c Change) *bool { return c.Archived }), is)
}

func (h *History) mayHaveTerms(t Terms, during Span) bool {
	return slices.Contains(h.totals(t.Coupon, during), t.Total) &&
		slices.Contains(h.keys(t.Coupon, during), t.Key) &&
		h.mayBePaused(t.Paused, t.Coupon, during) &&
		h.mayBeHidden(t.Hidden, t.Coupon, during) &&
		h.mayBeArchived(t.Archived, t.Coupon, during)
}

// withKey returns the coupons that may have had a key during a span.
func (h *History) withKey(key string, during Span) (coupons []int64) {
	for _, created := range h.Created {
		if slices.Contains(h.keys(created.Coupon, during), key) {
			coupons = append(coupons, created.Coupon)
		}
	}
	return coupons
}

// named returns the coupons that a request may have been about.
func (h *History) named(a Answer) []int64 {
	if a.Key != "" {
		return h.withKey(a.Key, a.Span)
	}
	return []int64{a.Coupon}
}

// keyMayBeFree reports whether there may have been a moment at which no coupon had a key.
func (h *History) keyMayBeFree(key string, during Span) bool {
	for _, coupon := range h.withKey(key, during) {
		if !slices.ContainsFunc(h.keys(coupon, during), func(other string) bool { return other != key }) {
			return false
		}
	}
	return true
}
