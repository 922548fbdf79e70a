// Package cluster is an instance's view of the store's coupons, and its view
// among the other instances.
//
// Every change to a coupon takes the next revision of the deployment. Each
// instance polls for revisions, and says in its heartbeat which it has seen, and
// which it has settled: finished every gate call from before, and handed their
// winners on. A creation waits to be seen; a recovery waits to be settled. Looking a
// coupon up never makes an SQL call, not even for an unknown one.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// freshFor is how long after the start of a poll its word is taken that a coupon
	// does not exist. It is therefore also the longest that a change needs announcing.
	freshFor = 400 * time.Millisecond
	// lookupWait is how long a lookup waits for a view that is not fresh.
	lookupWait = 500 * time.Millisecond
	// checkEvery is how often a wait looks again.
	checkEvery = 10 * time.Millisecond
)

var errStale = errors.New("the store is out of reach, so a coupon that is unknown here may still exist")

// Member is one instance's view.
type Member struct {
	store *store.Store
	id    string
	topic *store.Topic
	log   *slog.Logger
	nudge chan struct{}

	view    sync.RWMutex
	byID    map[int64]*issuance.Coupon
	byKey   map[issuance.Text]*issuance.Coupon
	polled  time.Time // when the last poll that succeeded began
	cursor  int64     // owned by the heartbeat
	permits permits
	pulse   pulse
}

// Join registers an instance and reads the coupons. Topic is what it produces to,
// or nil. The caller starts Run.
func Join(ctx context.Context, s *store.Store, topic *store.Topic, log *slog.Logger) (*Member, error) {
	c := &Member{
		store: s, id: store.NewID(), topic: topic, log: log, nudge: make(chan struct{}, 1),
		byID: map[int64]*issuance.Coupon{}, byKey: map[issuance.Text]*issuance.Coupon{},
	}
	c.permits.open = map[int64]int{}
	return c, c.step(ctx)
}

// Get returns a coupon, or nil if it is not known.
func (c *Member) Get(id int64) *issuance.Coupon {
	c.view.RLock()
	defer c.view.RUnlock()
	return c.byID[id]
}

// Fresh returns a coupon as every change that has been announced left it, or nil
// if the view is too old to say.
func (c *Member) Fresh(id int64, now time.Time) *issuance.Coupon {
	c.view.RLock()
	defer c.view.RUnlock()
	if now.Sub(c.polled) >= freshFor {
		return nil
	}
	return c.byID[id]
}

// IDs returns the ID of every coupon, newest first.
func (c *Member) IDs() []int64 {
	c.view.RLock()
	ids := slices.Collect(maps.Keys(c.byID))
	c.view.RUnlock()
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids
}

// Lookup finds a coupon by ID or key.
func (c *Member) Lookup(ctx context.Context, ref string) (*issuance.Coupon, error) {
	coupon, polled := c.find(ref)
	if coupon != nil {
		return coupon, nil
	}
	for asked := time.Now(); asked.Sub(polled) >= freshFor; {
		if time.Since(asked) > lookupWait || pace.Sleep(ctx, checkEvery) != nil {
			return nil, errStale
		}
		if coupon, polled = c.find(ref); coupon != nil {
			return coupon, nil
		}
	}
	return nil, store.ErrNoCoupon
}

func (c *Member) find(ref string) (_ *issuance.Coupon, polled time.Time) {
	c.view.RLock()
	defer c.view.RUnlock()
	if !issuance.IsNumber(ref) {
		return c.byKey[issuance.Text(ref)], c.polled
	}
	id, _ := strconv.ParseInt(ref, 10, 64) // too large a number is no coupon's
	return c.byID[id], c.polled
}

func (c *Member) apply(changed []store.Coupon) {
	c.view.Lock()
	defer c.view.Unlock()
	for _, row := range changed {
		if old := c.byID[row.ID]; old != nil && c.byKey[old.Key] == old {
			delete(c.byKey, old.Key)
		}
		c.byID[row.ID] = row.Coupon
		if row.Key != "" {
			c.byKey[row.Key] = row.Coupon
		}
	}
}
