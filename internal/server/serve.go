package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
)

// Serve runs an instance until ctx ends, and then drains it.
func Serve(ctx context.Context, cfg ServeConfig, log *slog.Logger) error {
	if err := cfg.resolve(); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()

	n := &instance{cfg: &cfg, log: log}
	gateConfig := gate.Config{Durability: cfg.Durability, MinReplicas: cfg.MinReplicas, Log: log}
	if n.Servers, err = open(ctx, cfg.Servers, store.Migrate, &gateConfig); err != nil {
		return err
	}
	defer n.Close()

	// A signal may cut the start short, but what has been built lives to the end.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	started := context.AfterFunc(ctx, end)
	if err := n.build(life); err != nil {
		return err
	}
	started()
	defer n.topics.close()

	workers := n.start()
	defer workers.stop()
	if cfg.Servers.embedded() {
		n.reconciler.Scan(ctx, 0) // its Redis starts empty
	}
	n.ready.Store(true)
	if cfg.OnReady != nil {
		cfg.OnReady(n.deps)
	}
	workers.start(func(context.Context) error {
		if err := n.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	log.Info("serving", "url", "http://"+listener.Addr().String(), "redis", gateConfig.Redis.Topology,
		"queue", cfg.Queue, "durability", gateConfig.Durability, "deployment", n.Store.Deployment)

	if err := workers.wait(ctx); err != nil {
		return errors.Join(err, n.server.Close())
	}
	return n.drain(life)
}

// start starts the goroutines. They stop in the opposite order: the heartbeat goes
// last, after the writer has confirmed all that the queue gave it.
func (n *instance) start() *workers {
	workers := newWorkers()
	workers.start(n.member.Run)
	workers.start(n.writer.Run)
	if n.consumer != nil {
		workers.start(n.consumer.Run)
	}
	workers.start(n.queue.Run)
	workers.start(n.sweeper.Run)
	workers.start(n.reconciler.Run)
	workers.start(n.soldOut.Run)
	workers.start(n.callers.Run)
	workers.start(every(inheritEvery, n.topics.inherit))
	workers.start(every(tallyEvery, n.tallies.flush))
	workers.start(every(monitorEvery, n.watchRedis))
	workers.start(every(monitorEvery, n.watchStore))
	if n.topics.own != nil {
		workers.start(every(monitorEvery, n.watchKafka))
	}
	return workers
}

// drain is a graceful shutdown, up to the stopping of the goroutines.
func (n *instance) drain(ctx context.Context) error {
	n.log.Info("shutting down", "delay", n.cfg.ShutdownDelay.String())
	n.ready.Store(false)
	time.Sleep(*n.cfg.ShutdownDelay)

	ctx, cancel := context.WithTimeout(ctx, n.cfg.ShutdownTimeout)
	defer cancel()
	// A long export must not use up the time that the queue needs.
	requests, cancelRequests := context.WithTimeout(ctx, n.cfg.ShutdownTimeout/2)
	defer cancelRequests()
	if n.server.Shutdown(requests) != nil {
		_ = n.server.Close()
	}
	if err := pace.Until(ctx, func() (bool, error) { return n.claims.Queued() == 0, nil }); err != nil {
		return fmt.Errorf("--shutdown-timeout passed with %d issuances queued; the ledger keeps them for the next instance", n.claims.Queued())
	}
	if n.consumer != nil {
		if err := n.topics.await(ctx, *n.topics.own); err != nil {
			n.log.Warn("Kafka keeps a backlog for the next writer", "error", err)
		}
	}
	return nil
}
