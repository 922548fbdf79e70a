package server

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"coupond/internal/store"
	"coupond/queue/kafka"
	"coupond/writer"
)

const inheritEvery = 2 * time.Second

// topics deals with the Kafka topics that the store records as in use, whatever
// this instance's own queue is.
type topics struct {
	// own is the topic that this instance produces to, or nil.
	own *store.Topic

	cfg    *ServeConfig
	store  *store.Store
	writer *writer.Writer
	log    *slog.Logger
	outage rate.Sometimes

	mu       sync.Mutex
	watchers map[string]*kafka.Watcher
}

func newTopics(cfg *ServeConfig, s *store.Store, w *writer.Writer, log *slog.Logger) *topics {
	t := &topics{
		cfg: cfg, store: s, writer: w, log: log,
		outage: rate.Sometimes{Interval: time.Minute}, watchers: map[string]*kafka.Watcher{},
	}
	if cfg.Queue == queueKafka {
		own := cfg.Kafka.For(s.Deployment)
		t.own = &store.Topic{Name: own.Topic, Group: own.Group, Brokers: own.Brokers}
	}
	return t
}

// reach returns how this instance gets to a topic: with its own credentials, and
// by the recorded brokers unless the topic is its own.
func (t *topics) reach(topic store.Topic) kafka.Config {
	cfg := t.cfg.Kafka.For(t.store.Deployment)
	if t.own == nil || topic.Name != t.own.Name || topic.Group != t.own.Group {
		cfg.Topic, cfg.Group, cfg.Brokers = topic.Name, topic.Group, slices.Clone(topic.Brokers)
	}
	return cfg
}

func (t *topics) watcher(topic store.Topic) *kafka.Watcher {
	cfg := t.reach(topic)
	key := fmt.Sprintf("%q %q %q", cfg.Topic, cfg.Group, cfg.Brokers)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watchers[key] == nil {
		t.watchers[key] = kafka.NewWatcher(cfg, t.log)
	}
	return t.watchers[key]
}

// await returns nil once a topic's group has written all that the topic holds now.
func (t *topics) await(ctx context.Context, topic store.Topic) error {
	return t.watcher(topic).AwaitWritten(ctx)
}

// inherit finishes the backlog of each topic that no instance uses any more, and
// then forgets the topic, so that recoveries stop waiting for it.
func (t *topics) inherit(ctx context.Context) {
	unused, _ := t.store.Topics(ctx, true) // the heartbeat reports an outage
	for _, topic := range unused {
		if err := t.finish(ctx, topic); err != nil && ctx.Err() == nil {
			t.outage.Do(func() {
				t.log.Warn("could not finish the backlog of a topic that is no longer used", "topic", topic.Name, "error", err)
			})
		}
	}
}

func (t *topics) finish(ctx context.Context, topic store.Topic) error {
	lag, err := t.watcher(topic).Lag(ctx)
	if err != nil {
		return err
	}
	if lag > 0 {
		consumer, err := kafka.NewConsumer(ctx, t.reach(topic), t.cfg.Writers, t.writer, t.writer.Park, t.log)
		if err != nil {
			return err
		}
		workers := newWorkers()
		defer workers.stop()
		workers.start(consumer.Run)
	}
	if err := t.await(ctx, topic); err != nil {
		return err
	}
	t.log.Info("finished a topic that is no longer used", "topic", topic.Name, "messages", lag)
	return t.store.ForgetTopic(ctx, topic)
}

func (t *topics) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.watchers {
		w.Close()
	}
}
