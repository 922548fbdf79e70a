package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"coupond/internal/api/conns"
	"coupond/internal/gate"
	"coupond/internal/pace"
)

// Serve runs an instance until ctx ends, and then drains it.
func Serve(ctx context.Context, cfg ServeConfig, log *slog.Logger) error {
	if err := cfg.resolve(); err != nil {
		return err
	}
	listener, err := listen(ctx, cfg.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()

	n := &instance{cfg: &cfg, log: log}
	n.Servers, err = open(ctx, cfg.Servers, cfg.storeMode(log), gate.Config{Durability: cfg.Durability, MinReplicas: cfg.MinReplicas, Log: log})
	if err != nil {
		return cfg.explainOpen(err)
	}
	defer n.Close()

	if err := n.build(ctx); err != nil {
		return err
	}
	defer n.topics.Close()

	workers := n.start()
	defer workers.stop()
	if cfg.Servers.embedded() {
		n.reconciler.Scan(ctx) // its Redis starts empty
	}
	n.ready.Store(true)
	if cfg.OnReady != nil {
		cfg.OnReady(n.deps)
	}
	clients := conns.New(n.server, listener, cfg.MaxConnections, log)
	workers.start(func(context.Context) error { return clients.Serve() })
	log.Info("serving", "url", "http://"+listener.Addr().String(), "max_connections", cfg.MaxConnections, "redis", n.Gate.Topology(),
		"queue", cfg.Queue, "durability", n.durability, "durability_reason", n.durabilityReason, "deployment", n.Store.Deployment)

	if err := workers.wait(ctx); err != nil {
		clients.Close()
		return err
	}
	return n.drain(context.WithoutCancel(ctx), clients)
}

func listen(ctx context.Context, address string) (*net.TCPListener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener.(*net.TCPListener), nil
}

// start starts the goroutines. They stop in the opposite order: the heartbeat goes
// last, after the writer has confirmed all that the queue gave it.
func (n *instance) start() *workers {
	workers := newWorkers()
	workers.start(n.member.Run)
	workers.start(n.watermark.Run)
	workers.start(n.writer.Run)
	workers.start(n.copies.Run)
	if n.consumer != nil {
		workers.start(n.consumer.Run)
	}
	workers.start(n.queue.Run)
	workers.start(n.sweeper.Run)
	workers.start(n.reconciler.Run)
	workers.start(n.soldOut.Run)
	workers.start(n.deps.Callers.Run)
	workers.start(n.topics.Run)
	workers.start(n.tallies.Run)
	workers.start(func(ctx context.Context) error { return n.Store.KeepHistoryNumbered(ctx, n.log) })
	workers.start(n.monitor.Run)
	return workers
}

// drain is a graceful shutdown, up to the stopping of the goroutines.
func (n *instance) drain(ctx context.Context, clients *conns.Server) error {
	n.log.Info("shutting down", "delay", n.cfg.ShutdownDelay.String())
	clients.EndKeepAlives()
	n.ready.Store(false)
	time.Sleep(*n.cfg.ShutdownDelay)

	ctx, cancel := context.WithTimeout(ctx, n.cfg.ShutdownTimeout)
	defer cancel()
	// A long export must not use up the time that the queue needs.
	requests, cancelRequests := context.WithTimeout(ctx, n.cfg.ShutdownTimeout/2)
	defer cancelRequests()
	clients.Shutdown(requests)
	drained := func() (bool, error) { return n.member.Drained(), nil }
	if err := pace.Until(ctx, drained); err != nil {
		return fmt.Errorf("--shutdown-timeout passed with %d issuances queued; the ledger keeps them for the next instance", n.claims.Queued())
	}
	if n.consumer != nil {
		if err := n.topics.AwaitWritten(ctx, *n.topic); err != nil {
			n.log.Warn("Kafka keeps a backlog for the next writer", "error", err)
		}
	}
	return nil
}
