// Package monitor looks at the shared servers once a second and keeps the readings,
// so that /readyz and /metrics answer at once whatever is down. The sweeper works
// from its readings of the ledgers too.
package monitor

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

const lookEvery = time.Second

// Monitor has the last readings. Set its exported fields, and then start Run.
type Monitor struct {
	Gate  *gate.Gate
	Store *store.Store
	// Member is nil in `coupond write`, which reads no ledgers.
	Member *cluster.Member
	// ReadKafkaLag is nil unless the queue is Kafka.
	ReadKafkaLag func(context.Context) (int64, error)
	// OnBacklogs is given each reading of the ledgers, and must not block.
	OnBacklogs func([]gate.Backlog)
	Log        *slog.Logger

	redisDown, storeDown, kafkaDown atomic.Bool
	backlog, deadLetters, kafkaLag  atomic.Int64
	// oldestUnwritten is on this machine's clock, and nil without a backlog.
	oldestUnwritten atomic.Pointer[time.Time]
}

// Run takes readings until ctx ends. Each server has a goroutine, so that a silent
// one does not hold up the others.
func (m *Monitor) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	watch := func(server string, down *atomic.Bool, look func(context.Context) error) {
		wg.Go(func() {
			pace.Every(ctx, lookEvery, func(ctx context.Context) {
				looking, cancel := context.WithTimeout(ctx, issuance.AnswerWithin)
				defer cancel()
				err := look(looking)
				wasDown := down.Swap(err != nil)
				if err != nil && !wasDown && ctx.Err() == nil {
					m.Log.Warn("a server is down", "server", server, "error", err)
				}
			})
		})
	}
	watch("redis", &m.redisDown, m.lookAtRedis)
	watch("store", &m.storeDown, m.lookAtStore)
	if m.ReadKafkaLag != nil {
		watch("kafka", &m.kafkaDown, m.lookAtKafka)
	}
	wg.Wait()
	return nil
}

func (m *Monitor) lookAtRedis(ctx context.Context) error {
	if m.Member == nil {
		return m.Gate.Ping(ctx)
	}
	backlogs, err := m.Gate.Backlogs(ctx, m.Member.Get)
	m.OnBacklogs(backlogs) // with one shard of a cluster down, the others' still count
	if err != nil {
		return err
	}
	var total int64
	var oldest *time.Time
	for _, b := range backlogs {
		total += b.Backlog
		since := time.Now().Add(-b.Age())
		if oldest == nil || since.Before(*oldest) {
			oldest = &since
		}
	}
	m.backlog.Store(total)
	m.oldestUnwritten.Store(oldest)
	return nil
}

func (m *Monitor) lookAtStore(ctx context.Context) error {
	parked, err := m.Store.CountDeadLetters(ctx, 0)
	if err == nil {
		m.deadLetters.Store(parked)
	}
	return err
}

func (m *Monitor) lookAtKafka(ctx context.Context) error {
	lag, err := m.ReadKafkaLag(ctx)
	if err == nil {
		m.kafkaLag.Store(lag)
	}
	return err
}

// ServersUp tells, for each server that the instance uses, whether it answers.
func (m *Monitor) ServersUp() map[string]bool {
	up := map[string]bool{
		"redis": !m.redisDown.Load(),
		"store": !m.storeDown.Load() && (m.Member == nil || m.Member.StoreUpFor() > 0),
	}
	if m.ReadKafkaLag != nil {
		up["kafka"] = !m.kafkaDown.Load()
	}
	return up
}

// Backlog returns the number of issuances in all ledgers.
func (m *Monitor) Backlog() int64 { return m.backlog.Load() }

// OldestUnwritten returns the age of the oldest of them, or 0.
func (m *Monitor) OldestUnwritten() time.Duration {
	if since := m.oldestUnwritten.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// DeadLetters returns how many are parked.
func (m *Monitor) DeadLetters() int64 { return m.deadLetters.Load() }

// KafkaLag returns how many messages are not written yet.
func (m *Monitor) KafkaLag() int64 { return m.kafkaLag.Load() }
