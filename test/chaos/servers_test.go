package chaos

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

type server interface {
	LogTail() string
	Close()
}

// pool keeps servers between schedules, data and all: every schedule has a new
// database, and so keys and topics of its own.
type pool[S server] struct {
	start func() (S, error)

	mu   sync.Mutex
	idle []S
}

func poolOf[S server, O any](start func(context.Context, O) (S, error), options O) *pool[S] {
	return &pool[S]{start: func() (S, error) { return start(context.Background(), options) }}
}

// lend gives a test a server to itself. One that saw a failure may not have been
// healed, and is not used again.
func (p *pool[S]) lend(t *testing.T) S {
	s, err := p.take()
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.LogTail())
			s.Close()
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, s)
	})
	return s
}

func (p *pool[S]) take() (S, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		s := p.idle[last]
		p.idle = p.idle[:last]
		return s, nil
	}
	p.mu.Unlock()
	return p.start()
}

// share gives every caller the same server, which none may harm. A pool is either
// shared or lent from.
func (p *pool[S]) share(t *testing.T) S {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		s, err := p.start()
		require.NoError(t, err)
		p.idle = append(p.idle, s)
	}
	return p.idle[0]
}

func (p *pool[S]) close() {
	for _, s := range p.idle {
		s.Close()
	}
}

var (
	replicated = testbed.RedisOptions{Args: []string{"--appendfsync", "everysec"}}

	syncedRedises   = poolOf(testbed.StartRedis, testbed.RedisOptions{})
	volatileRedises = poolOf(testbed.StartRedis, testbed.RedisOptions{NoFsync: true})
	sentinels       = poolOf(testbed.StartSentinel, replicated)
	clusters        = poolOf(testbed.StartCluster, replicated)
	mysqls          = poolOf(testbed.StartMySQL, testbed.MySQLOptions{Fast: true})
	// The first proxy is the first instance's, and the others have the second.
	kafkas      = poolOf(testbed.StartKafka, testbed.KafkaOptions{Proxies: 2})
	commonKafka = poolOf(testbed.StartKafka, testbed.KafkaOptions{})
)

func closePools() {
	for _, p := range []interface{ close() }{syncedRedises, volatileRedises, sentinels, clusters, mysqls, kafkas, commonKafka} {
		p.close()
	}
}

// servers are those of one schedule. It has one of redis, sentinel and cluster;
// mysql only if it may harm it; and kafka only if that is its queue.
type servers struct {
	redis    *testbed.Redis
	sentinel *testbed.Sentinel
	cluster  *testbed.Cluster
	mysql    *testbed.MySQL
	kafka    *testbed.Kafka
}

func serversFor(t *testing.T, s schedule) (all servers) {
	switch s.topology {
	case singleAOF:
		all.redis = syncedRedises.lend(t)
	case singleCommit:
		all.redis = volatileRedises.lend(t)
	case sentinel:
		all.sentinel = sentinels.lend(t)
	case cluster:
		all.cluster = clusters.lend(t)
	}
	if s.any(func(f fault) bool { return f.harmsMySQL }) {
		all.mysql = mysqls.lend(t)
	}
	switch {
	case s.queue != "kafka":
	case s.any(func(f fault) bool { return f.harmsKafka }):
		all.kafka = kafkas.lend(t)
	default:
		all.kafka = commonKafka.share(t)
	}
	return all
}

func (s servers) newDatabase(t *testing.T) *testbed.Database {
	if s.mysql != nil {
		return s.mysql.DatabaseFor(t)
	}
	return testbed.DatabaseFor(t)
}

func (s servers) redisNodes() []*testbed.Redis {
	switch {
	case s.sentinel != nil:
		return s.sentinel.Nodes
	case s.cluster != nil:
		return s.cluster.Nodes
	}
	return []*testbed.Redis{s.redis}
}

// primaryOf returns the server that takes the writes to a key.
func (s servers) primaryOf(ctx context.Context, key string) (*testbed.Redis, error) {
	switch {
	case s.sentinel != nil:
		return s.sentinel.Primary(ctx)
	case s.cluster != nil:
		return s.cluster.Primary(ctx, key)
	}
	return s.redis, nil
}

// regroup waits until every replica follows its primary again.
func (s servers) regroup(ctx context.Context) error {
	switch {
	case s.sentinel != nil:
		return s.sentinel.Heal(ctx)
	case s.cluster != nil:
		return s.cluster.Heal(ctx)
	}
	return nil
}
