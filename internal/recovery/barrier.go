package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"coupond/internal/cluster"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/writer"
)

// stuckAfter is how long the sweeper lets the queues hold an entry without progress.
const stuckAfter = 15 * time.Second

// Barrier waits for the wins that are on their way to the store, in any instance's
// queue or in Kafka.
type Barrier struct {
	Store  *store.Store
	Member *cluster.Member
	// AwaitTopic returns nil once a topic's group has written all that the topic
	// held at the call, and an error if it makes no progress.
	AwaitTopic func(context.Context, store.Topic) error
}

// Await returns nil once the store has every win that a live instance made before
// it saw the revision.
func (b *Barrier) Await(ctx context.Context, revision int64) error {
	if err := b.Member.AwaitSettled(ctx, revision); err != nil {
		return fmt.Errorf("waiting for the instances: %w", err)
	}
	return b.awaitTopics(ctx)
}

func (b *Barrier) awaitTopics(ctx context.Context) error {
	topics, err := within(ctx, func(ctx context.Context) ([]store.Topic, error) { return b.Store.Topics(ctx, false) })
	if err != nil {
		return err
	}
	for _, topic := range topics {
		if err := b.AwaitTopic(ctx, topic); err != nil {
			return fmt.Errorf("waiting for topic %s (if its brokers are gone for good: coupond forget-topic): %w", topic.Name, err)
		}
	}
	return nil
}

// Settle is the barrier for the sweeper, which must not wait for ever on a queue
// that is stuck. See [writer.SweeperConfig].
func (b *Barrier) Settle(ctx context.Context) error {
	revision, err := within(ctx, b.Store.NextRevision)
	if err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, stuckAfter)
	defer cancel()
	for patience.Err() == nil {
		if err = b.Member.AwaitSettled(patience, revision); err == nil {
			err = b.awaitTopics(ctx)
		}
		if err == nil {
			return nil
		}
		_ = pace.Sleep(patience, time.Second)
	}
	if ctx.Err() == nil && b.Member.Contact() > stuckAfter {
		return errors.Join(writer.ErrStuck, err)
	}
	return err
}

func within[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, issuance.StoreTimeout)
	defer cancel()
	return call(ctx)
}
