package cluster

import (
	"context"
	"fmt"
	"slices"

	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

// Announce returns nil once no instance can deny a change that has been committed:
// each has seen its revision, or knows that its cache is stale.
func (m *Member) Announce(ctx context.Context, revision int64) error {
	fresh, cancel := context.WithTimeout(ctx, issuance.FreshFor)
	defer cancel()
	if m.awaitAll(fresh, func(i store.Instance) bool { return i.Seen < revision }) == nil {
		return nil
	}
	// By this time, a cache that has missed the change has gone stale.
	<-fresh.Done()
	return ctx.Err()
}

// AwaitSettled returns once every live instance has settled a revision.
func (m *Member) AwaitSettled(ctx context.Context, revision int64) error {
	return m.awaitAll(ctx, func(i store.Instance) bool { return i.Settled < revision })
}

// awaitAll waits until no live instance, this one included, is behind.
func (m *Member) awaitAll(ctx context.Context, behind func(store.Instance) bool) error {
	m.wake()
	return pace.Until(ctx, func() (bool, error) {
		if behind(m.self()) {
			return false, nil
		}
		peers, err := m.evictSilentPeers(ctx)
		return !slices.ContainsFunc(peers, behind), err
	})
}

// Barrier waits for the wins that are on their way to the store, in any instance's
// queue or in Kafka.
type Barrier struct {
	Member *Member
	Topics *Topics
}

// Await returns nil once the store has every win that a live instance made before
// it saw the revision.
func (b Barrier) Await(ctx context.Context, revision int64) error {
	if err := b.Member.AwaitSettled(ctx, revision); err != nil {
		return fmt.Errorf("waiting for the instances: %w", err)
	}
	listing, cancel := context.WithTimeout(ctx, issuance.StoreTimeout)
	defer cancel()
	topics, err := b.Member.store.Topics(listing)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		if err := b.Topics.AwaitWritten(ctx, topic); err != nil {
			return fmt.Errorf("waiting for topic %s (if its brokers are gone for good: coupond forget-topic): %w", topic.Name, err)
		}
	}
	return nil
}
