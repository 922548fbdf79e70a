package server

import (
	"context"
	"log/slog"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/metrics"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/writer"
)

// Open connects for a command that answers no claims. Like serve, it refuses a store that
// is behind: a copy could otherwise take entries out of the original's ledgers.
func Open(ctx context.Context, cfg ServersConfig, mode store.Mode, log *slog.Logger) (*Servers, error) {
	s, err := OpenUnchecked(ctx, cfg, mode, log)
	if err != nil {
		return nil, err
	}
	if err := (recovery.Watermark{Gate: s.Gate, Store: s.Store}).Check(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// OpenUnchecked is [Open] for adopting a store, which may well be behind.
func OpenUnchecked(ctx context.Context, cfg ServersConfig, mode store.Mode, log *slog.Logger) (*Servers, error) {
	return open(ctx, cfg, mode, gate.Config{Durability: redisconn.Commit, Log: log})
}

// Embedded reports whether the gates live in this process, and so are empty unless it serves.
func (s *Servers) Embedded() bool { return s.Gate.Topology() == redisconn.Embedded }

// WithReconciler lets a command make locked changes. For as long as work takes, the
// process is a member of the deployment that serves nothing and repairs nothing.
func (s *Servers) WithReconciler(ctx context.Context, log *slog.Logger, work func(*recovery.Reconciler) error) error {
	if err := (recovery.Watermark{Gate: s.Gate, Store: s.Store}).CheckAgainstPeers(ctx); err != nil {
		return err
	}
	member, err := cluster.Join(ctx, cluster.Config{Store: s.Store, Durability: redisconn.Commit, Log: log})
	if err != nil {
		return err
	}
	workers := newWorkers()
	defer workers.stop()
	workers.start(member.Run)
	w := writer.New(s.Store, s.Gate, metrics.New(metrics.Sources{}), log)
	return work(recovery.New(recovery.Config{Gate: s.Gate, Store: s.Store, Member: member, Writer: w, Log: log}))
}
