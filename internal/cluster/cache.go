package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

var errStale = errors.New("the store is out of reach, so a coupon that is unknown here may still exist")

// Cache is an instance's copy of every coupon. Looking one up never makes an SQL
// call, not even for an unknown one.
type Cache struct {
	mu    sync.RWMutex
	byID  map[int64]*issuance.Coupon
	byKey map[issuance.Text]*issuance.Coupon
	// freshUntil is how long the cache is sure to have every change that was announced.
	freshUntil time.Time
}

func newCache() *Cache {
	return &Cache{byID: map[int64]*issuance.Coupon{}, byKey: map[issuance.Text]*issuance.Coupon{}}
}

// Get returns a coupon, or nil if it is not known.
func (c *Cache) Get(id int64) *issuance.Coupon {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

// Fresh is [Cache.Get], but returns nil if the cache may have missed a change.
func (c *Cache) Fresh(id int64, now time.Time) *issuance.Coupon {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if !now.Before(c.freshUntil) {
		return nil
	}
	return c.byID[id]
}

// IDs returns the ID of every coupon, newest first.
func (c *Cache) IDs() []int64 {
	c.mu.RLock()
	ids := slices.Collect(maps.Keys(c.byID))
	c.mu.RUnlock()
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids
}

// Lookup finds a coupon by ID or key. Only a fresh cache may say that there is none,
// so for that answer it waits for a stale one to catch up.
func (c *Cache) Lookup(ctx context.Context, ref string) (*issuance.Coupon, error) {
	if coupon, _ := c.find(ref); coupon != nil {
		return coupon, nil
	}
	asked := time.Now()
	var coupon *issuance.Coupon
	err := pace.Until(ctx, func() (bool, error) {
		var freshUntil time.Time
		coupon, freshUntil = c.find(ref)
		switch {
		case coupon != nil:
			return true, nil
		case asked.Before(freshUntil):
			return false, store.ErrNoCoupon
		case time.Since(asked) > issuance.LookupWait:
			return false, errStale
		}
		return false, nil
	})
	return coupon, err
}

func (c *Cache) find(ref string) (_ *issuance.Coupon, freshUntil time.Time) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if !issuance.IsNumber(ref) {
		return c.byKey[issuance.Text(ref)], c.freshUntil
	}
	id, _ := strconv.ParseInt(ref, 10, 64) // too large a number is no coupon's
	return c.byID[id], c.freshUntil
}

func (c *Cache) put(changed []store.Coupon) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, row := range changed {
		// The old key goes, unless another coupon has taken it meanwhile.
		if old := c.byID[row.ID]; old != nil && c.byKey[old.Key] == old {
			delete(c.byKey, old.Key)
		}
		c.byID[row.ID] = row.Coupon
		if row.Key != "" {
			c.byKey[row.Key] = row.Coupon
		}
	}
}

// markPolled records that the cache has every change from before the given time.
func (c *Cache) markPolled(began time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.freshUntil = began.Add(issuance.FreshFor)
}
