package coupons

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// countLife is how long a coupon's count is served from memory.
	countLife = 500 * time.Millisecond
	// countTimeout bounds each of the two places that a count may come from.
	countTimeout = time.Second
)

// count is how many of a coupon were issued, as read at one moment.
type count struct {
	issued int64
	// skew is how far Redis's clock, which decides claims, is ahead of ours.
	skew   time.Duration
	readAt time.Time
	err    error
}

func (n *count) isFresh(now time.Time) bool { return n != nil && now.Sub(n.readAt) <= countLife }

type cachedCount struct {
	latest  atomic.Pointer[count]
	reading sync.Mutex
}

// View returns a coupon with a count that is at most countLife old.
func (s *Service) View(ctx context.Context, c *issuance.Coupon) (issuance.CouponView, error) {
	cached, now := s.cachedCount(c.ID), time.Now()
	n := cached.latest.Load()
	if !n.isFresh(now) {
		n = s.refresh(ctx, c, cached, now)
		now = time.Now()
	}
	return issuance.CouponView{Coupon: c, Issued: n.issued, Now: issuance.At(now.Add(n.skew))}, n.err
}

// refresh reads a count once for all the requests that found it old together.
func (s *Service) refresh(ctx context.Context, c *issuance.Coupon, cached *cachedCount, asked time.Time) *count {
	cached.reading.Lock()
	defer cached.reading.Unlock()
	if !cached.latest.Load().isFresh(asked) {
		cached.latest.Store(s.readCount(context.WithoutCancel(ctx), c))
	}
	return cached.latest.Load()
}

func (s *Service) cachedCount(id int64) *cachedCount {
	s.mu.RLock()
	cached := s.counts[id]
	s.mu.RUnlock()
	if cached != nil {
		return cached
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[int64]*cachedCount{}
	}
	if s.counts[id] == nil {
		s.counts[id] = &cachedCount{}
	}
	return s.counts[id]
}

// readCount asks the gate, and the store if the gate cannot say.
func (s *Service) readCount(ctx context.Context, c *issuance.Coupon) *count {
	if view, ok := s.fromGate(ctx, c); ok {
		return &count{issued: view.Issued, skew: time.Until(view.Now.Time()), readAt: time.Now()}
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	row, err := s.Store.Coupon(ctx, c.ID)
	return &count{issued: row.Issued, readAt: time.Now(), err: err}
}

func (s *Service) fromGate(ctx context.Context, c *issuance.Coupon) (_ issuance.CouponView, ok bool) {
	if c.Freed {
		return issuance.CouponView{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	info, err := s.Reconciler.InspectOpen(ctx, c)
	return asInGate(c, info), err == nil
}

// current returns a coupon that has just been read or changed, with a count that is
// not from the cache.
func (s *Service) current(ctx context.Context, row store.Coupon) issuance.CouponView {
	if view, ok := s.fromGate(ctx, row.Coupon); ok {
		return view
	}
	return asStored(row)
}

func asInGate(c *issuance.Coupon, info gate.Info) issuance.CouponView {
	return issuance.CouponView{Coupon: c, Issued: info.Count, Now: info.Now}
}

func asStored(row store.Coupon) issuance.CouponView {
	return issuance.CouponView{Coupon: row.Coupon, Issued: row.Issued, Now: issuance.At(time.Now())}
}

// Coupons returns a page of coupons. Without Redis it counts rows alone.
func (s *Service) Coupons(ctx context.Context, at issuance.Cursor) (issuance.Page[issuance.CouponView], error) {
	asking, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	// Asked first, so that a win that moves to the store meanwhile is counted there.
	backlogged, _ := s.Gate.Backlogged(asking)
	rows, err := s.Store.Coupons(ctx, at)
	page := issuance.Page[issuance.CouponView]{Items: make([]issuance.CouponView, len(rows.Items)), Next: rows.Next}
	slices.Sort(backlogged)
	var wg sync.WaitGroup
	for i, row := range rows.Items {
		if _, pending := slices.BinarySearch(backlogged, row.ID); pending {
			wg.Go(func() { page.Items[i] = s.current(ctx, row) })
		} else {
			page.Items[i] = asStored(row)
		}
	}
	wg.Wait()
	return page, err
}

// Stats returns a coupon's live figures.
func (s *Service) Stats(ctx context.Context, c *issuance.Coupon) (stats issuance.Stats, err error) {
	stats.Claims, err = s.Gate.Tally(ctx, c)
	if err != nil {
		return stats, err
	}
	info, err := s.Gate.Inspect(ctx, c)
	if err != nil {
		return stats, err
	}
	stats.Backlog, stats.OldestUnwritten = info.Backlog, info.OldestAt
	if info.Open {
		stats.CouponView = asInGate(c, info)
		return stats, nil
	}
	stats.CouponView, err = s.View(ctx, c)
	return stats, err
}
