package api_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"coupond/issuance"
)

const now issuance.Instant = 1_800_000_000_407

// fakeShop is a shop and a claim service in memory.
type fakeShop struct {
	mu       sync.Mutex
	coupons  []*issuance.Coupon
	holdings map[int64][]issuance.Holding
	events   []issuance.Event
	byUser   []bool

	// failure is returned by every call but Lookup, and outcome by every claim.
	failure error
	outcome *issuance.Outcome
	// export replaces Export.
	export func(emit func([]issuance.Holding) error) error
	// onChange sees the context of each change to a holding.
	onChange func(context.Context)
}

func (f *fakeShop) lock() func() {
	f.mu.Lock()
	return f.mu.Unlock
}

func (f *fakeShop) with(change func()) {
	defer f.lock()()
	change()
}

func (f *fakeShop) view(c *issuance.Coupon) issuance.CouponView {
	return issuance.CouponView{Coupon: f.coupons[c.ID-1], Issued: int64(len(f.holdings[c.ID])), Now: now}
}

func pageOf[T any](all []T, at issuance.Cursor) (page issuance.Page[T]) {
	page.Items = slices.Clone(all[min(at.After, int64(len(all))):])
	if len(page.Items) > at.Limit {
		page.Items, page.Next = page.Items[:at.Limit], at.After+int64(at.Limit)
	}
	return page
}

func (f *fakeShop) Lookup(_ context.Context, ref string) (*issuance.Coupon, error) {
	defer f.lock()()
	for _, c := range f.coupons {
		if ref != "" && (ref == string(c.Key) || ref == strconv.FormatInt(c.ID, 10)) {
			return c, nil
		}
	}
	return nil, issuance.Refuse(issuance.CouponNotFound, "nothing is called "+ref)
}

func (f *fakeShop) View(_ context.Context, c *issuance.Coupon) (issuance.CouponView, error) {
	defer f.lock()()
	return f.view(c), f.failure
}

func (f *fakeShop) Create(_ context.Context, terms issuance.Terms) (issuance.CouponView, bool, error) {
	defer f.lock()()
	if err := terms.Check(); err != nil {
		return issuance.CouponView{}, false, err
	}
	for _, c := range f.coupons {
		if terms.Key != "" && c.Key == terms.Key {
			if !c.Same(terms) {
				return issuance.CouponView{}, false, issuance.Refuse(issuance.KeyTaken, "taken")
			}
			return f.view(c), false, nil
		}
	}
	c := &issuance.Coupon{ID: int64(len(f.coupons)) + 1, Terms: terms, Version: 1}
	f.coupons = append(f.coupons, c)
	return f.view(c), true, f.failure
}

func (f *fakeShop) Edit(_ context.Context, c *issuance.Coupon, ifVersion int64, change func(*issuance.Terms)) (issuance.CouponView, error) {
	defer f.lock()()
	next := *f.coupons[c.ID-1]
	if ifVersion != 0 && ifVersion != next.Version {
		return issuance.CouponView{}, issuance.Refuse(issuance.VersionMismatch, "another version")
	}
	change(&next.Terms)
	if err := next.Check(); err != nil {
		return issuance.CouponView{}, err
	}
	next.Version++
	f.coupons[c.ID-1] = &next
	f.events = append(f.events, issuance.Event{
		ID: 1, CouponID: c.ID, At: now, Action: issuance.ActionEdit, Changes: `{"paused":{"from":false,"to":true}}`,
	})
	return f.view(c), f.failure
}

func (f *fakeShop) Archive(_ context.Context, c *issuance.Coupon) (issuance.CouponView, error) {
	defer f.lock()()
	next := *c
	next.Archived = true
	f.coupons[c.ID-1] = &next
	return f.view(c), f.failure
}

func (f *fakeShop) Coupons(_ context.Context, at issuance.Cursor) (issuance.Page[issuance.CouponView], error) {
	defer f.lock()()
	var all []issuance.CouponView
	for _, c := range f.coupons {
		all = append(all, f.view(c))
	}
	return pageOf(all, at), f.failure
}

func (f *fakeShop) Stats(_ context.Context, c *issuance.Coupon) (issuance.Stats, error) {
	defer f.lock()()
	stats := issuance.Stats{CouponView: f.view(c)}
	if stats.Issued > 0 {
		stats.Backlog, stats.OldestUnwritten = 1, now-250
		stats.Claims = map[issuance.Code]int64{issuance.SoldOut: 4, issuance.Issued: stats.Issued}
	}
	return stats, f.failure
}

func (f *fakeShop) held(couponID int64, user string) *issuance.Holding {
	if i := slices.IndexFunc(f.holdings[couponID], func(h issuance.Holding) bool { return h.UserID == user }); i >= 0 {
		return &f.holdings[couponID][i]
	}
	return nil
}

func (f *fakeShop) Wallet(_ context.Context, user string, withBackend bool, at issuance.Cursor) (issuance.Page[issuance.WalletItem], error) {
	defer f.lock()()
	var all []issuance.WalletItem
	for _, c := range f.coupons {
		if h := f.held(c.ID, user); h != nil && (withBackend || c.Access != issuance.AccessBackend) {
			all = append(all, issuance.WalletItem{Holding: *h, Coupon: c})
		}
	}
	return pageOf(all, at), f.failure
}

func (f *fakeShop) Holding(_ context.Context, c *issuance.Coupon, user string) (issuance.Holding, error) {
	defer f.lock()()
	if h := f.held(c.ID, user); h != nil {
		return *h, f.failure
	}
	return issuance.Holding{}, issuance.Refuse(issuance.NotIssued, "not held")
}

func (f *fakeShop) move(ctx context.Context, e issuance.Event, move func(issuance.Holding) (issuance.Holding, error)) (issuance.Holding, error) {
	defer f.lock()()
	if f.onChange != nil {
		f.onChange(ctx)
	}
	h := f.held(e.CouponID, string(e.UserID))
	if h == nil {
		return issuance.Holding{}, issuance.Refuse(issuance.NotIssued, "not held")
	}
	moved, err := move(*h)
	if err != nil {
		return moved, err
	}
	e.ID, e.At = int64(len(f.events))+1, now
	*h, f.events = moved, append(f.events, e)
	return moved, f.failure
}

func (f *fakeShop) Redeem(ctx context.Context, c *issuance.Coupon, user, order string) (issuance.Holding, error) {
	return f.move(ctx, issuance.Event{CouponID: c.ID, Action: issuance.ActionRedeem, UserID: issuance.Text(user), OrderID: issuance.Text(order)},
		func(h issuance.Holding) (issuance.Holding, error) { return h.Redeem(order, false, now) })
}

func (f *fakeShop) Release(ctx context.Context, c *issuance.Coupon, user, order string) (issuance.Holding, error) {
	return f.move(ctx, issuance.Event{CouponID: c.ID, Action: issuance.ActionRelease, UserID: issuance.Text(user), OrderID: issuance.Text(order)},
		func(h issuance.Holding) (issuance.Holding, error) { return h.Release(order), nil })
}

func (f *fakeShop) Revoke(ctx context.Context, c *issuance.Coupon, user, reason string) (issuance.Holding, error) {
	return f.move(ctx, issuance.Event{CouponID: c.ID, Action: issuance.ActionRevoke, UserID: issuance.Text(user), Reason: issuance.Text(reason)}, issuance.Holding.Revoke)
}

func (f *fakeShop) Issuances(_ context.Context, c *issuance.Coupon, at issuance.Cursor) (issuance.Page[issuance.Holding], error) {
	defer f.lock()()
	return pageOf(f.holdings[c.ID], at), f.failure
}

func (f *fakeShop) Export(_ context.Context, c *issuance.Coupon, emit func([]issuance.Holding) error) error {
	defer f.lock()()
	if f.export != nil {
		return f.export(emit)
	}
	for chunk := range slices.Chunk(f.holdings[c.ID], 2) {
		if err := emit(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (f *fakeShop) History(_ context.Context, c *issuance.Coupon, user string, at issuance.Cursor) (issuance.Page[issuance.Event], error) {
	defer f.lock()()
	return pageOf(slices.DeleteFunc(slices.Clone(f.events), func(e issuance.Event) bool {
		return e.CouponID != c.ID || (user != "" && string(e.UserID) != user)
	}), at), f.failure
}

func (f *fakeShop) Claim(couponID int64, user string, byUser bool) issuance.Outcome {
	defer f.lock()()
	f.byUser = append(f.byUser, byUser)
	view := f.view(f.coupons[couponID-1])
	switch h := f.held(couponID, user); {
	case f.outcome != nil:
		return *f.outcome
	case h != nil:
		return issuance.Outcome{Code: issuance.AlreadyIssued, Issuance: h.Issuance}
	case view.Remaining() == 0:
		return issuance.Outcome{Code: issuance.SoldOut}
	}
	won := issuance.Issuance{CouponID: couponID, UserID: user, Serial: view.Issued + 1, IssuedAt: now}
	if days := view.ValidityDays; days > 0 {
		won.ExpiresAt = issuance.At(now.Time().Add(time.Duration(days) * 24 * time.Hour))
	}
	f.holdings[couponID] = append(f.holdings[couponID], issuance.Holding{Issuance: won, Status: issuance.StatusIssued})
	return issuance.Outcome{Code: issuance.Issued, Issuance: won}
}

func (f *fakeShop) ClaimMany(couponID int64, users []string) (outcomes []issuance.Outcome) {
	for _, user := range users {
		outcomes = append(outcomes, f.Claim(couponID, user, false))
	}
	return outcomes
}
