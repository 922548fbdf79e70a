package server

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"coupond/internal/api"
	"coupond/internal/api/auth"
	"coupond/internal/api/console"
	"coupond/internal/audit"
	"coupond/internal/cluster"
	"coupond/internal/coupons"
	"coupond/internal/coupons/wallet"
	"coupond/internal/gate/soldout"
	"coupond/internal/metrics"
	"coupond/internal/recovery"
	"coupond/issuance"
	"coupond/queue"
	"coupond/queue/kafka"
	"coupond/writer"
)

// writeLinger is how long wins gather for one transaction when no answer waits for it.
const writeLinger = 100 * time.Millisecond

// instance is the parts of `coupond serve`.
type instance struct {
	cfg *ServeConfig
	log *slog.Logger
	*Servers

	topics     *topics
	member     *cluster.Member
	metrics    *metrics.Metrics
	writer     *writer.Writer
	queue      issuance.Queue
	consumer   *kafka.Consumer // nil unless this process writes from Kafka
	reconciler *recovery.Reconciler
	sweeper    *writer.Sweeper
	tallies    *tallies
	soldOut    *soldout.Cache
	claims     *issuance.Service
	monitor    monitor
	callers    *auth.Authenticator
	deps       api.Deps
	server     *http.Server
	ready      atomic.Bool
}

// build makes the parts from the store up to the API. It starts none of them.
func (n *instance) build(ctx context.Context) (err error) {
	n.metrics = metrics.New(n.sources())
	n.writer = writer.New(n.Store, n.Gate, n.metrics, n.log)
	n.topics = newTopics(n.cfg, n.Store, n.writer, n.log)
	if err := n.buildQueue(ctx); err != nil {
		return err
	}
	if n.member, err = cluster.Join(ctx, n.Store, n.topics.own, n.log); err != nil {
		return err
	}

	barrier := &recovery.Barrier{Store: n.Store, Member: n.member, AwaitTopic: n.topics.await}
	n.reconciler = recovery.New(recovery.Config{
		Gate: n.Gate, Store: n.Store, Member: n.member, Barrier: barrier, Writer: n.writer,
		Observe: n.metrics.ObserveRecovery, Log: n.log,
	})
	n.sweeper = writer.NewSweeper(writer.SweeperConfig{
		Gate: n.Gate, Writer: n.writer, Coupon: n.member.Get, Settle: barrier.Settle, Observer: n.metrics, Log: n.log,
	})
	n.tallies = newTallies(n.Gate, n.member, n.metrics, n.log)

	couponService := &coupons.Service{Gate: n.Gate, Store: n.Store, Member: n.member, Reconciler: n.reconciler}
	wallets := &wallet.Service{Gate: n.Gate, Store: n.Store, Member: n.member, Reconciler: n.reconciler, Writer: n.writer}
	n.soldOut = soldout.New(soldout.Config{Holders: n.Gate.Holders, Fresh: n.member.Fresh, Refused: n.tallies.addSoldOut})
	n.claims = issuance.NewService(issuance.Config{
		Gate: n.Gate, SoldOut: n.soldOut, Queue: n.queue, Capacity: n.cfg.QueueCapacity, QueueCommits: n.cfg.Queue != queueKafka,
		Begin: n.member.Begin, WriteHolders: n.writer.WriteHolders, IssuancesOf: n.Store.IssuancesOf,
		Repair: n.reconciler.Enqueue, Observe: n.tallies.observe,
	})
	auditor := &audit.Auditor{Gate: n.Gate, Store: n.Store}
	n.callers, err = auth.New(ctx, n.cfg.API.Config, n.log)
	if err != nil {
		n.member.Leave(ctx)
		return err
	}
	n.deps = api.Deps{
		Callers: n.callers, Coupons: couponService, Wallets: wallets, Claims: n.claims, Health: n.health, Metrics: n.metrics.Handler(), Console: console.Handler(),
		Audit:        func(ctx context.Context, c *issuance.Coupon) (audit.Report, error) { return auditor.Audit(ctx, c.ID) },
		ObserveClaim: n.metrics.ObserveClaim, Log: n.log,
	}
	n.server, err = api.New(n.cfg.API, n.deps)
	if err != nil {
		n.member.Leave(ctx)
	}
	return err
}

func (n *instance) buildQueue(ctx context.Context) (err error) {
	switch n.cfg.Queue {
	case queueChannel:
		n.queue = queue.NewChannel(n.cfg.QueueCapacity, 1, writeLinger, n.writer)
	case queuePool:
		n.queue = queue.NewChannel(n.cfg.QueueCapacity, n.cfg.Writers, writeLinger, n.writer)
	case queueKafka:
		cfg := n.cfg.Kafka.For(n.Store.Deployment)
		if n.queue, err = kafka.NewProducer(ctx, cfg, n.cfg.QueueCapacity, n.log); err == nil && n.cfg.KafkaWrite {
			n.consumer, err = kafka.NewConsumer(ctx, cfg, n.cfg.Writers, n.writer, n.writer.Park, n.log)
		}
	}
	return err
}
