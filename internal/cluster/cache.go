package cluster

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

// ErrStale means that an answer would rest on a cache that may have missed a change.
var ErrStale = errors.New("the store is out of reach, so this instance may have missed a change")

// Cache is an instance's copy of the hold, and of every coupon that has a gate. Those
// that have been freed are in its archive.
type Cache struct {
	archive *archive

	mu    sync.RWMutex
	byID  map[int64]*issuance.Coupon
	byKey map[issuance.Text]*issuance.Coupon
	// byHome has the IDs of the unfreed coupons whose gate has ever been loaded.
	byHome map[issuance.Text]map[int64]bool
	hold   issuance.Hold
	lastID int64
	// freshUntil is how long the cache is sure to have every change that was announced.
	freshUntil time.Time
}

func newCache(s *store.Store) *Cache {
	return &Cache{
		archive: newArchive(s), byID: map[int64]*issuance.Coupon{}, byKey: map[issuance.Text]*issuance.Coupon{},
		byHome: map[issuance.Text]map[int64]bool{},
	}
}

// Get returns a coupon, or nil if it is not known or is in the archive.
func (c *Cache) Get(id int64) *issuance.Coupon {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

// OnSale is [Cache.Get], but returns false on hold, and if the cache may have missed a change.
func (c *Cache) OnSale(id int64, now time.Time) (_ *issuance.Coupon, ok bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id], now.Before(c.freshUntil) && !c.hold.Stands()
}

// Hold returns the deployment's hold, as last read.
func (c *Cache) Hold() issuance.Hold {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.hold
}

// IsFresh reports whether the cache has every change that was announced by a time.
func (c *Cache) IsFresh(at time.Time) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return at.Before(c.freshUntil)
}

// AwaitFresh waits, for up to [issuance.LookupWait] from a time, until the cache is fresh for it.
func (c *Cache) AwaitFresh(ctx context.Context, at time.Time) error {
	return pace.Until(ctx, func() (bool, error) {
		fresh := c.IsFresh(at)
		if !fresh && time.Since(at) > issuance.LookupWait {
			return false, ErrStale
		}
		return fresh, nil
	})
}

// IDs returns the ID of every coupon but the archive's, newest first.
func (c *Cache) IDs() []int64 {
	c.mu.RLock()
	ids := slices.Collect(maps.Keys(c.byID))
	c.mu.RUnlock()
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids
}

// Away yields the unfreed coupons whose gate was last loaded into none of the given homes.
// The caller must not use the cache meanwhile.
func (c *Cache) Away(homes map[issuance.Text]bool) iter.Seq[*issuance.Coupon] {
	return func(yield func(*issuance.Coupon) bool) {
		c.mu.RLock()
		defer c.mu.RUnlock()
		for home, ids := range c.byHome {
			if homes[home] {
				continue
			}
			for id := range ids {
				if !yield(c.byID[id]) {
					return
				}
			}
		}
	}
}

// Find returns the coupon with an ID or key as the cache has it, fresh or not. It
// returns nil for one in the archive.
func (c *Cache) Find(ref string) *issuance.Coupon { return c.find(nameOf(ref)) }

func (c *Cache) find(n name) *issuance.Coupon {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n.key != "" {
		return c.byKey[n.key]
	}
	return c.byID[n.id]
}

// Lookup finds any coupon by ID or key, as of the time at which it was asked for or later.
func (c *Cache) Lookup(ctx context.Context, ref string, asked time.Time) (*issuance.Coupon, error) {
	if err := c.AwaitFresh(ctx, asked); err != nil {
		return nil, err
	}
	n := nameOf(ref)
	if coupon := c.find(n); coupon != nil {
		return coupon, nil
	}
	if !c.isPossible(n) {
		return nil, store.ErrNoCoupon
	}
	return c.archive.find(ctx, n, asked.Add(issuance.LookupWait))
}

// isPossible reports whether any coupon could have a name.
func (c *Cache) isPossible(n name) bool {
	if n.key != "" {
		return len(n.key) <= issuance.MaxIDBytes
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return n.id >= 1 && n.id <= c.lastID
}

// ByID returns, in order, the coupons of some rows that have just been read from the store.
// It has nil for one that the cache has not heard of.
func (c *Cache) ByID(ctx context.Context, ids []int64) ([]*issuance.Coupon, error) {
	found := make([]*issuance.Coupon, len(ids))
	var archived []name
	for i, id := range ids {
		if found[i] = c.Get(id); found[i] == nil {
			archived = append(archived, name{id: id})
		}
	}
	if len(archived) == 0 {
		return found, nil
	}
	loaded, err := c.archive.getOrLoad(ctx, archived)
	for i, id := range ids {
		found[i] = cmp.Or(found[i], loaded[name{id: id}])
	}
	return found, err
}

// Retire moves a freed coupon to the archive, once its gate is deleted.
func (c *Cache) Retire(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byID[id]; old != nil && old.Freed {
		c.remove(old)
		c.archive.forget()
	}
}

func (c *Cache) put(changed []store.Coupon) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, row := range changed {
		if old := c.byID[row.ID]; old != nil {
			c.remove(old)
		}
		c.add(row.Coupon)
		if row.Freed {
			c.archive.forget() // it may have the coupon under an earlier key
		}
	}
}

func (c *Cache) add(coupon *issuance.Coupon) {
	c.byID[coupon.ID] = coupon
	if coupon.Key != "" {
		c.byKey[coupon.Key] = coupon
	}
	if coupon.LoadedEpoch > 0 && !coupon.Freed {
		if c.byHome[coupon.Home] == nil {
			c.byHome[coupon.Home] = map[int64]bool{}
		}
		c.byHome[coupon.Home][coupon.ID] = true
	}
}

func (c *Cache) remove(coupon *issuance.Coupon) {
	delete(c.byID, coupon.ID)
	if c.byKey[coupon.Key] == coupon { // another coupon may have taken the key
		delete(c.byKey, coupon.Key)
	}
	delete(c.byHome[coupon.Home], coupon.ID)
	if len(c.byHome[coupon.Home]) == 0 {
		delete(c.byHome, coupon.Home)
	}
}

// putHead takes on what a poll has read of the deployment, and returns the hold from before.
func (c *Cache) putHead(head store.Head) (before issuance.Hold) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, c.hold, c.lastID = c.hold, head.Hold, head.LastCouponID
	return before
}

// markPolled records that the cache has every change from before the given time.
func (c *Cache) markPolled(began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.freshUntil = began.Add(issuance.FreshFor)
}
