package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

// Announce returns nil once no instance can deny a change that has been committed:
// each has seen its revision, or knows that its cache is stale.
func (m *Member) Announce(ctx context.Context, revision int64) error {
	fresh, cancel := context.WithTimeout(ctx, issuance.FreshFor)
	defer cancel()
	if _, err := m.awaitAll(fresh, func(i store.Instance) bool { return i.Seen < revision }); err == nil {
		return nil
	}
	// By this time, a cache that has missed the change has gone stale.
	<-fresh.Done()
	return ctx.Err()
}

// AwaitSettled returns once every live instance has settled a revision, with the marks
// that stand for the others. Both are from one reading, so no instance is in neither.
func (m *Member) AwaitSettled(ctx context.Context, revision int64) (marks []store.Instance, _ error) {
	return m.awaitAll(ctx, func(i store.Instance) bool { return i.Settled < revision })
}

// awaitAll waits until no live instance, this one included, is behind. Those who wait at
// the same time share their readings.
func (m *Member) awaitAll(ctx context.Context, behind func(store.Instance) bool) (marks []store.Instance, _ error) {
	if behind(m.self()) {
		m.wake()
	}
	var peers []store.Instance
	err := pace.Until(ctx, func() (_ bool, err error) {
		if behind(m.self()) {
			return false, nil
		}
		peers, err = m.peers.Read(ctx)
		return !slices.ContainsFunc(peers, func(i store.Instance) bool { return !i.IsMark() && behind(i) }), err
	})
	return slices.DeleteFunc(slices.Clone(peers), func(i store.Instance) bool { return !i.IsMark() }), err
}

// Barrier waits for the wins that are on their way to the store, in any instance's
// queue or in Kafka.
type Barrier struct {
	Member *Member
	Topics *Topics
}

// Await returns once the store has every win that a live instance made before it saw the
// revision. The marks that it returns stand for the instances that it did not wait for.
func (b Barrier) Await(ctx context.Context, revision int64) (marks []store.Instance, _ error) {
	err := b.waitFor("every instance to write its queue", func() (err error) {
		marks, err = b.Member.AwaitSettled(ctx, revision)
		return err
	})
	if err != nil {
		return nil, err
	}
	topics, err := b.Member.topics.Read(ctx)
	if err != nil {
		return nil, err
	}
	marks = append(marks, topics.Forgotten...)
	for _, topic := range topics.Recorded {
		what := fmt.Sprintf("topic %s to be written (if its brokers are gone for good: coupond forget-topic)", topic.Name)
		if err := b.waitFor(what, func() error { return b.Topics.AwaitWritten(ctx, topic) }); err != nil {
			return nil, err
		}
	}
	return marks, nil
}

// waitFor names a wait in its error, and in the log if it outlasts an eviction.
func (b Barrier) waitFor(what string, wait func() error) error {
	slow := time.AfterFunc(2*issuance.InstanceLease, func() { b.Member.throttled.Warn("a recovery is still waiting", "for", what) })
	defer slow.Stop()
	if err := wait(); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
