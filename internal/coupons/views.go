package coupons

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// countLife is how long a coupon's count is served from memory.
	countLife = 500 * time.Millisecond
	// countTimeout bounds each of the two places that a count may come from.
	countTimeout = time.Second
	// maxCounts is how many coupons' counts are kept.
	maxCounts = 1 << 14
)

// count is how many of a coupon were issued, as read at one moment.
type count struct {
	issued int64
	// version is the coupon's, as the gate or the store had it.
	version int64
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
	view := s.viewOf(c, n.issued, issuance.At(now.Add(n.skew)))
	// A stale cache has missed an edit that the gate has, and may have missed a hold's end.
	if (n.version > c.Version || view.OnHold) && !s.Member.IsFresh(now) {
		return view, cluster.ErrStale
	}
	return view, n.err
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
	// Peek takes only a read lock. A count that drops out is merely read again.
	cached, ok := s.counts.Peek(id)
	if !ok {
		s.counts.ContainsOrAdd(id, &cachedCount{})
		return s.cachedCount(id)
	}
	return cached
}

// readCount asks the gate, and the store if the gate cannot say.
func (s *Service) readCount(ctx context.Context, c *issuance.Coupon) *count {
	if info, ok := s.inspect(ctx, c); ok {
		return &count{issued: info.Count, version: info.Version, skew: time.Until(info.Now.Time()), readAt: time.Now()}
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	row, err := s.Store.Coupon(ctx, c.ID)
	if err != nil {
		return &count{readAt: time.Now(), err: err}
	}
	return &count{issued: row.Issued, version: row.Version, readAt: time.Now()}
}

// inspect describes a coupon's gate, if that is open and answers soon.
func (s *Service) inspect(ctx context.Context, c *issuance.Coupon) (_ gate.Info, ok bool) {
	if c.Freed {
		return gate.Info{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	info, err := s.Reconciler.InspectOpen(ctx, c)
	return info, err == nil
}

// current returns a coupon that has just been read or changed, with a count that is
// not from the cache.
func (s *Service) current(ctx context.Context, row store.Coupon) issuance.CouponView {
	if info, ok := s.inspect(ctx, row.Coupon); ok {
		return s.viewOf(row.Coupon, info.Count, info.Now)
	}
	return s.asStored(row)
}

func (s *Service) viewOf(c *issuance.Coupon, issued int64, now issuance.Instant) issuance.CouponView {
	return issuance.CouponView{Coupon: c, Issued: issued, Now: now, OnHold: s.Member.Hold().Stands()}
}

func (s *Service) asStored(row store.Coupon) issuance.CouponView {
	return s.viewOf(row.Coupon, row.Issued, issuance.At(time.Now()))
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
			page.Items[i] = s.asStored(row)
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
		stats.CouponView = s.viewOf(c, info.Count, info.Now)
		return stats, nil
	}
	stats.CouponView, err = s.View(ctx, c)
	return stats, err
}
