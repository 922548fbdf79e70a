package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/queue/kafka"
)

// longestBacklog bounds a wait for a topic to be written. One that makes no progress ends far sooner.
const longestBacklog = time.Hour

// TopicsConfig is what [Topics] is made of.
type TopicsConfig struct {
	Store *store.Store
	// Kafka has this instance's credentials, by which it reaches any topic.
	Kafka kafka.Config
	// Own is the topic that this instance produces to, or nil.
	Own         *store.Topic
	NewConsumer func(context.Context, kafka.Config) (*kafka.Consumer, error)
	Log         *slog.Logger
}

// Topics deals with the Kafka topics that the store records as in use. They may hold
// wins, so they concern every instance, whatever its own queue is.
type Topics struct {
	cfg       TopicsConfig
	throttled *slog.Logger

	mu       sync.Mutex
	watchers map[string]watcher
}

// watcher follows one topic.
type watcher struct {
	*kafka.Watcher
	// written is a wait that recoveries share.
	written pace.Shared[struct{}]
}

// NewTopics connects to nothing yet. The caller starts Run, and calls Close.
func NewTopics(cfg TopicsConfig) *Topics {
	return &Topics{cfg: cfg, throttled: pace.Throttle(cfg.Log), watchers: map[string]watcher{}}
}

// configFor returns how to reach a topic: by its recorded brokers, unless it is this
// instance's own.
func (t *Topics) configFor(topic store.Topic) kafka.Config {
	cfg, own := t.cfg.Kafka, t.cfg.Own
	if own == nil || topic.Name != own.Name || topic.Group != own.Group {
		cfg.Topic, cfg.Group, cfg.Brokers = topic.Name, topic.Group, slices.Clone(topic.Brokers)
	}
	return cfg
}

func (t *Topics) watcher(topic store.Topic) watcher {
	cfg := t.configFor(topic)
	key := fmt.Sprintf("%q %q %q", cfg.Topic, cfg.Group, cfg.Brokers)
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.watchers[key]; !ok {
		w := kafka.NewWatcher(cfg, t.cfg.Log)
		t.watchers[key] = watcher{w, pace.Share(longestBacklog, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, w.AwaitWritten(ctx)
		})}
	}
	return t.watchers[key]
}

// AwaitWritten returns nil once a topic's group has written all that it holds now. Those who
// wait at the same time share their questions to the brokers.
func (t *Topics) AwaitWritten(ctx context.Context, topic store.Topic) error {
	_, err := t.watcher(topic).written.Read(ctx)
	return err
}

// Lag returns how many messages a topic's group has yet to write.
func (t *Topics) Lag(ctx context.Context, topic store.Topic) (int64, error) {
	return t.watcher(topic).Lag(ctx)
}

// Run finishes the backlog of each topic that no instance uses any more, and then
// forgets the topic, so that recoveries stop waiting for it.
func (t *Topics) Run(ctx context.Context) error {
	pace.Every(ctx, issuance.InstanceLease/2, func(ctx context.Context) {
		unused, err := t.cfg.Store.UnusedTopics(ctx)
		if err != nil && ctx.Err() == nil {
			t.throttled.Warn("could not look for topics that are no longer used", "error", err)
		}
		for _, topic := range unused {
			if err := t.finish(ctx, topic); err != nil && ctx.Err() == nil {
				t.throttled.Warn("could not finish the backlog of a topic that is no longer used", "topic", topic.Name, "error", err)
			}
		}
	})
	return nil
}

func (t *Topics) finish(ctx context.Context, topic store.Topic) error {
	lag, err := t.Lag(ctx, topic)
	if err != nil {
		return err
	}
	if lag > 0 {
		if err := t.consume(ctx, topic); err != nil {
			return err
		}
	}
	t.cfg.Log.Info("finished a topic that is no longer used", "topic", topic.Name, "messages", lag)
	return t.cfg.Store.ForgetTopic(ctx, topic)
}

// consume runs a consumer until the topic is written.
func (t *Topics) consume(ctx context.Context, topic store.Topic) error {
	consumer, err := t.cfg.NewConsumer(ctx, t.configFor(topic))
	if err != nil {
		return err
	}
	consuming, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = consumer.Run(consuming) }) // it returns only nil
	defer running.Wait()
	defer stop()
	return t.AwaitWritten(ctx, topic)
}

// Close ends the connections to the brokers.
func (t *Topics) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.watchers {
		w.Close()
	}
}
