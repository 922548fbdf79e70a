package cluster

import (
	"context"
	"slices"
	"time"

	"coupond/internal/pace"
	"coupond/internal/store"
)

// peers returns the other live instances, and evicts those whose lease is over.
// Silence counts only if this instance has had the store for a whole lease, for
// otherwise the store's outage may be all that kept the other from beating.
func (c *Member) peers(ctx context.Context) (live []store.Instance, _ error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	instances, err := c.store.Instances(ctx)
	if err != nil {
		return nil, err
	}
	for _, i := range instances {
		var evicted bool
		if i.ID != c.id && i.Silent > Lease && c.Contact() > Lease {
			if evicted, err = c.store.Evict(ctx, i); err != nil {
				return nil, err
			}
		}
		if evicted {
			c.log.Warn("gave up on a silent instance", "instance", i.ID, "silent", i.Silent.String())
		} else if i.ID != c.id {
			live = append(live, i)
		}
	}
	return live, nil
}

// await waits until no live instance, this one included, is behind.
func (c *Member) await(ctx context.Context, behind func(store.Instance) bool) error {
	c.wake()
	for wait := time.Millisecond; ; wait = min(2*wait, 4*checkEvery) {
		if err := pace.Sleep(ctx, wait); err != nil {
			return err
		}
		if behind(c.self()) {
			continue
		}
		peers, err := c.peers(ctx)
		if err != nil || !slices.ContainsFunc(peers, behind) {
			return err
		}
	}
}

// Announce returns nil once no instance can deny a change that has been committed:
// each has seen its revision, or knows that its view is not fresh.
func (c *Member) Announce(ctx context.Context, revision int64) error {
	fresh, cancel := context.WithTimeout(ctx, freshFor)
	defer cancel()
	if c.await(fresh, func(i store.Instance) bool { return i.Seen < revision }) == nil {
		return nil
	}
	<-fresh.Done()
	return ctx.Err()
}

// AwaitSettled returns once every live instance has settled a revision.
func (c *Member) AwaitSettled(ctx context.Context, revision int64) error {
	return c.await(ctx, func(i store.Instance) bool { return i.Settled < revision })
}
