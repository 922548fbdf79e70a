package server

import (
	"context"
	"errors"
	"log/slog"

	"coupond/internal/api"
	"coupond/internal/api/auth"
	"coupond/internal/api/conns"
	"coupond/internal/metrics"
	"coupond/internal/metrics/monitor"
	"coupond/queue/kafka"
	"coupond/writer"
)

// statusConnections is plenty for probes and scrapes.
const statusConnections = 64

// Write runs Kafka writers, with no route but those of health and metrics, until ctx ends.
func Write(ctx context.Context, cfg WriteConfig, log *slog.Logger) error {
	if cfg.Servers.embedded() {
		return errors.New("coupond write needs --redis and --mysql: an embedded store has only one process")
	}
	if err := cfg.check(true); err != nil {
		return err
	}
	listener, err := listen(ctx, cfg.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	callers, err := auth.New(ctx, cfg.callers(), log)
	if err != nil {
		return err
	}
	servers, err := Open(ctx, cfg.Servers, cfg.storeMode(log), log)
	if err != nil {
		return cfg.explainOpen(err)
	}
	defer servers.Close()

	topic := cfg.Kafka.For(servers.Store.Deployment)
	watcher := kafka.NewWatcher(topic, log)
	defer watcher.Close()
	readings := &monitor.Monitor{Gate: servers.Gate, Store: servers.Store, ReadKafkaLag: watcher.Lag, Log: log}
	measures := metrics.New(metrics.Sources{Servers: readings.ServersUp, KafkaLag: readings.KafkaLag, DeadLetters: readings.DeadLetters})
	w := writer.New(servers.Store, servers.Gate, measures, log)
	consumer, err := kafka.NewConsumer(ctx, topic, cfg.Writers, w, w.Park, log)
	if err != nil {
		return err
	}
	status := conns.New(api.NewStatus(cfg.callers(), api.Deps{
		Callers: callers, Metrics: measures.Handler(), Log: log,
		Health: func() api.Health { return api.Health{Ready: true, Servers: upOrDown(readings.ServersUp())} },
	}), listener, statusConnections, log)

	workers := newWorkers()
	defer workers.stop()
	defer status.Close()
	workers.start(w.Run)
	workers.start(consumer.Run)
	workers.start(readings.Run)
	workers.start(func(context.Context) error { return status.Serve() })
	log.Info("writing", "url", "http://"+listener.Addr().String(), "topic", topic.Topic, "group", topic.Group)
	return workers.wait(ctx)
}
