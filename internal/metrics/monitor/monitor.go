package server

import (
	"context"
	"sync/atomic"
	"time"

	"coupond/internal/api"
	"coupond/internal/metrics"
)

const (
	monitorEvery   = time.Second
	monitorTimeout = 3 * time.Second
)

// monitor holds the last readings of the shared servers, so that /readyz and
// /metrics answer at once whatever is down.
type monitor struct {
	redisDown, storeDown, kafkaDown atomic.Bool
	backlog, deadLetters, kafkaLag  atomic.Int64
	// oldestUnwritten is on this machine's clock, and nil without a backlog.
	oldestUnwritten atomic.Pointer[time.Time]
}

func (n *instance) watchRedis(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, monitorTimeout)
	defer cancel()
	backlogs, err := n.Gate.Backlogs(ctx, n.member.Get)
	if n.monitor.redisDown.Store(err != nil); err != nil {
		return
	}
	var total int64
	var oldest *time.Time
	for _, b := range backlogs {
		total += b.Backlog
		if since := time.Now().Add(-b.Age()); oldest == nil || since.Before(*oldest) {
			oldest = &since
		}
	}
	n.monitor.backlog.Store(total)
	n.monitor.oldestUnwritten.Store(oldest)
}

func (n *instance) watchStore(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, monitorTimeout)
	defer cancel()
	parked, err := n.Store.CountDeadLetters(ctx, 0)
	if n.monitor.storeDown.Store(err != nil); err == nil {
		n.monitor.deadLetters.Store(parked)
	}
}

func (n *instance) watchKafka(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, monitorTimeout)
	defer cancel()
	lag, err := n.topics.watcher(*n.topics.own).Lag(ctx)
	if n.monitor.kafkaDown.Store(err != nil); err == nil {
		n.monitor.kafkaLag.Store(lag)
	}
}

func (n *instance) serversUp() map[string]bool {
	up := map[string]bool{
		"redis": !n.monitor.redisDown.Load(),
		"store": !n.monitor.storeDown.Load() && n.member.Contact() > 0,
	}
	if n.cfg.Queue == queueKafka {
		up["kafka"] = !n.monitor.kafkaDown.Load()
	}
	return up
}

func (n *instance) health() api.Health {
	health := api.Health{Ready: n.ready.Load(), Servers: map[string]string{}}
	for server, up := range n.serversUp() {
		if health.Servers[server] = "down"; up {
			health.Servers[server] = "up"
		}
	}
	return health
}

func (n *instance) sources() metrics.Sources {
	sources := metrics.Sources{
		QueueCapacity: n.cfg.QueueCapacity,
		Queued:        func() int { return n.claims.Queued() },
		ClosedGates:   func() int { return n.reconciler.Closed() },
		Backlog:       n.monitor.backlog.Load,
		DeadLetters:   n.monitor.deadLetters.Load,
		Servers:       n.serversUp,
		OldestUnwritten: func() time.Duration {
			if since := n.monitor.oldestUnwritten.Load(); since != nil {
				return time.Since(*since)
			}
			return 0
		},
	}
	if n.cfg.Queue == queueKafka {
		sources.KafkaLag = n.monitor.kafkaLag.Load
	}
	return sources
}
