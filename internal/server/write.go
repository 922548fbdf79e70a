package server

import (
	"context"
	"errors"
	"log/slog"

	"coupond/internal/metrics"
	"coupond/internal/store"
	"coupond/queue/kafka"
	"coupond/writer"
)

// Write runs Kafka writers, without the API, until ctx ends.
func Write(ctx context.Context, cfg WriteConfig, log *slog.Logger) error {
	if cfg.Servers.embedded() {
		return errors.New("coupond write needs --redis and --mysql: an embedded store has only one process")
	}
	if err := cfg.check(true); err != nil {
		return err
	}
	servers, err := Open(ctx, cfg.Servers, store.Migrate, log)
	if err != nil {
		return err
	}
	defer servers.Close()

	topic := cfg.Kafka.For(servers.Store.Deployment)
	w := writer.New(servers.Store, servers.Gate, metrics.New(metrics.Sources{}), log)
	consumer, err := kafka.NewConsumer(ctx, topic, cfg.Writers, w, w.Park, log)
	if err != nil {
		return err
	}
	workers := newWorkers()
	defer workers.stop()
	workers.start(w.Run)
	workers.start(consumer.Run)
	log.Info("writing", "topic", topic.Topic, "group", topic.Group)
	return workers.wait(ctx)
}
