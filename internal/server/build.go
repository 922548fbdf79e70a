package server

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"

	"coupond/internal/api"
	"coupond/internal/api/auth"
	"coupond/internal/api/console"
	"coupond/internal/audit"
	"coupond/internal/cluster"
	"coupond/internal/coupons"
	"coupond/internal/coupons/wallet"
	"coupond/internal/gate/redisconn"
	"coupond/internal/gate/soldout"
	"coupond/internal/metrics"
	"coupond/internal/metrics/monitor"
	"coupond/internal/pace"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/queue"
	"coupond/queue/kafka"
	"coupond/writer"
)

// instance is the parts of `coupond serve`.
type instance struct {
	cfg *ServeConfig
	log *slog.Logger
	*Servers

	metrics    *metrics.Metrics
	writer     *writer.Writer
	copies     *writer.Copies
	queue      issuance.Queue
	extraSlots func(couponID int64) int
	hurry      func()
	// topic is nil unless the queue is Kafka, and consumer unless this process also
	// writes from it.
	topic    *store.Topic
	consumer *kafka.Consumer

	member     *cluster.Member
	topics     *cluster.Topics
	watermark  recovery.Watermark
	reconciler *recovery.Reconciler
	sweeper    *writer.Sweeper
	monitor    monitor.Monitor

	tallies *coupons.Tallies
	soldOut *soldout.Cache
	claims  *issuance.Service

	deps   api.Deps
	server *http.Server
	ready  atomic.Bool
}

// build makes the parts from the store up to the API. It starts none of them.
func (n *instance) build(ctx context.Context) (err error) {
	// This comes first, since a copy of the database would join the original's Kafka group.
	n.watermark = recovery.Watermark{Gate: n.Gate, Store: n.Store, MayBeProxied: n.durability == redisconn.Commit, Log: n.log}
	if err := n.watermark.CheckAgainstPeers(ctx); err != nil {
		return err
	}
	n.metrics = metrics.New(n.metricSources())
	n.writer = writer.New(n.Store, n.Gate, n.metrics, n.log)
	if err := n.buildQueue(ctx); err != nil {
		return err
	}
	n.member, err = cluster.Join(ctx, cluster.Config{Store: n.Store, Topic: n.topic, Durability: n.durability, Log: n.log})
	if err != nil {
		return err
	}
	n.buildBackground()
	n.buildClaims()
	if err := n.buildAPI(ctx); err != nil {
		n.member.Leave(ctx)
		return err
	}
	return nil
}

func (n *instance) buildQueue(ctx context.Context) (err error) {
	switch n.cfg.Queue {
	case queueChannel:
		n.buildChannel(1)
	case queuePool:
		n.buildChannel(n.cfg.Writers)
	case queueKafka:
		n.extraSlots = func(int64) int { return 0 } // a lock in the store does not hold up the brokers
		n.hurry = func() {}                         // nor can they be hurried
		cfg := n.cfg.Kafka.For(n.Store.Deployment)
		n.topic = &store.Topic{Name: cfg.Topic, Group: cfg.Group, Brokers: cfg.Brokers}
		n.queue, err = kafka.NewProducer(ctx, cfg, n.cfg.QueueCapacity, n.log)
		if err == nil && n.cfg.KafkaWrite {
			n.consumer, err = n.newConsumer(ctx, cfg)
		}
	}
	return err
}

func (n *instance) buildChannel(writers int) {
	channel := queue.NewChannel(n.cfg.QueueCapacity, writers, issuance.WriteLinger, n.writer)
	n.queue, n.extraSlots, n.hurry = channel, channel.ExtraSlots, channel.Hurry
}

func (n *instance) newConsumer(ctx context.Context, cfg kafka.Config) (*kafka.Consumer, error) {
	return kafka.NewConsumer(ctx, cfg, n.cfg.Writers, n.writer, n.writer.Park, n.log)
}

// buildBackground makes the parts that notice faults and repair them.
func (n *instance) buildBackground() {
	n.topics = cluster.NewTopics(cluster.TopicsConfig{
		Store: n.Store, Kafka: n.cfg.Kafka.For(n.Store.Deployment), Own: n.topic, NewConsumer: n.newConsumer, Log: n.log,
	})
	n.reconciler = recovery.New(recovery.Config{
		Gate: n.Gate, Store: n.Store, Member: n.member, Writer: n.writer,
		Barrier: cluster.Barrier{Member: n.member, Topics: n.topics}, Observe: n.metrics.ObserveRecovery, Log: n.log,
	})
	n.watermark.OnLoss = n.reconciler.ScanNow
	n.sweeper = writer.NewSweeper(n.writer, n.member.StoreUpFor)
	n.monitor = monitor.Monitor{Gate: n.Gate, Store: n.Store, Member: n.member, OnBacklogs: n.sweeper.Offer, Log: n.log}
	if n.topic != nil {
		n.monitor.ReadKafkaLag = func(ctx context.Context) (int64, error) { return n.topics.Lag(ctx, *n.topic) }
	}
}

func (n *instance) buildClaims() {
	n.tallies = coupons.NewTallies(n.Gate, n.member.Cache)
	n.soldOut = soldout.New(soldout.Config{
		Holders: n.Gate.Holders, Rows: n.Store.AllHoldings, OnSale: n.member.OnSale, Refused: n.tallies.AddSoldOut,
	})
	n.copies = writer.NewCopies(n.writer)
	throttled := pace.Throttle(n.log)
	n.claims = issuance.NewService(issuance.Config{
		Gate: n.Gate, SoldOut: n.soldOut,
		Queue: n.queue, Capacity: n.cfg.QueueCapacity, ExtraSlots: n.extraSlots, QueueCommits: n.cfg.Queue != queueKafka,
		Begin: n.member.Begin, Repair: n.reconciler.Enqueue,
		WriteHolders: n.writer.WriteHolders, KeepCopies: n.copies.Keep, HoldingsOf: n.Store.HoldingsOf, CountIssued: n.Store.CountIssued,
		Observe: func(couponID int64, outcomes []issuance.Outcome, err error) {
			n.tallies.Add(couponID, outcomes)
			if err != nil {
				throttled.Warn("claims could not be decided", "error", err)
				return
			}
			n.metrics.ObserveBatch(len(outcomes))
		},
	})
}

func (n *instance) buildAPI(ctx context.Context) error {
	callers, err := auth.New(ctx, n.cfg.API.Config, n.log)
	if err != nil {
		return err
	}
	auditor := &audit.Auditor{Gate: n.Gate, Store: n.Store}
	n.deps = api.Deps{
		Callers: callers,
		Claims:  n.claims,
		Coupons: coupons.New(n.Gate, n.Store, n.member, n.reconciler),
		Wallets: wallet.New(wallet.Config{
			Gate: n.Gate, Store: n.Store, Cache: n.member.Cache, Reconciler: n.reconciler, Writer: n.writer, Claims: n.claims, Hurry: n.hurry,
		}),
		Audit:  func(ctx context.Context, c *issuance.Coupon) (audit.Report, error) { return auditor.Audit(ctx, c.ID) },
		Health: n.health, Metrics: n.metrics.Handler(), Console: console.Handler(),
		ObserveClaim: n.metrics.ObserveClaim, Log: n.log,
	}
	n.server, err = api.New(n.cfg.API, n.deps)
	return err
}

func (n *instance) health() api.Health {
	hold := n.member.Hold()
	return api.Health{Ready: n.ready.Load(), Servers: upOrDown(n.monitor.ServersUp()), Hold: hold.ID, HoldReason: hold.Reason}
}

func upOrDown(servers map[string]bool) map[string]string {
	words := map[string]string{}
	for server, up := range servers {
		if up {
			words[server] = "up"
		} else {
			words[server] = "down"
		}
	}
	return words
}

// metricSources is called before the parts exist. They do by the first scrape.
func (n *instance) metricSources() metrics.Sources {
	sources := metrics.Sources{
		QueueCapacity:   n.cfg.QueueCapacity,
		Queued:          func() int { return n.claims.Queued() },
		ClosedGates:     func() int { return n.reconciler.Closed() },
		OnHold:          func() bool { return n.member.Hold().Stands() },
		Backlog:         n.monitor.Backlog,
		OldestUnwritten: n.monitor.OldestUnwritten,
		DeadLetters:     n.monitor.DeadLetters,
		Servers:         n.monitor.ServersUp,
	}
	if n.cfg.Queue == queueKafka {
		sources.KafkaLag = n.monitor.KafkaLag
	}
	return sources
}
