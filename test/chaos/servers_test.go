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
	// lent has a token for each server in use. Its capacity bounds how many there are, since
	// starting a JVM, and even an idle group of Redises, takes time from every claim.
	lent chan struct{}

	mu   sync.Mutex
	idle []S
}

func poolOf[S server, O any](start func(context.Context, O) (S, error), options O, most int) *pool[S] {
	return &pool[S]{start: func() (S, error) { return start(context.Background(), options) }, lent: make(chan struct{}, most)}
}

// lend gives a test a server to itself, once one is free. One that saw a failure may not
// have been healed, and is not used again.
func (p *pool[S]) lend(t *testing.T) S {
	p.lent <- struct{}{}
	t.Cleanup(func() { <-p.lent })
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

	syncedRedises   = poolOf(testbed.StartRedis, testbed.RedisOptions{}, 8)
	volatileRedises = poolOf(testbed.StartRedis, testbed.RedisOptions{NoFsync: true}, 8)
	sentinels       = poolOf(testbed.StartSentinel, replicated, 3)
	clusters        = poolOf(testbed.StartCluster, replicated, 3)
	mysqls          = poolOf(testbed.StartMySQL, testbed.MySQLOptions{Fast: true}, 2)
	mysqlPairs      = poolOf(testbed.StartMySQLPair, testbed.MySQLOptions{Fast: true}, 1)
	// The first proxy is the first instance's, and the others have the second.
	kafkas        = poolOf(testbed.StartKafka, testbed.KafkaOptions{Proxies: 2}, 2)
	commonKafka   = poolOf(testbed.StartKafka, testbed.KafkaOptions{}, 1)
	kafkaClusters = poolOf(testbed.StartKafkaCluster, testbed.KafkaOptions{}, 1)
)

func closePools() {
	for _, p := range []interface{ close() }{syncedRedises, volatileRedises, sentinels, clusters, mysqls, mysqlPairs, kafkas, commonKafka, kafkaClusters} {
		p.close()
	}
}

// servers are those of one schedule. It has one of redis, sentinel and cluster;
// mysql or standby only if it may harm the store; and kafka or brokers only if that is its queue.
type servers struct {
	redis    *testbed.Redis
	sentinel *testbed.Sentinel
	cluster  *testbed.Cluster
	mysql    *testbed.MySQL
	standby  *testbed.MySQLPair
	kafka    *testbed.Kafka
	brokers  *testbed.KafkaCluster
}

// serversFor always borrows in the same order, so that no two schedules wait for each other.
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
	if s.any(func(f fault) bool { return f.needsStandby }) {
		all.standby = mysqlPairs.lend(t)
	}
	switch {
	case s.queue != "kafka":
	case s.any(func(f fault) bool { return f.needsBrokers }):
		all.brokers = kafkaClusters.lend(t)
	case s.any(func(f fault) bool { return f.harmsKafka }):
		all.kafka = kafkas.lend(t)
	default:
		all.kafka = commonKafka.share(t)
	}
	return all
}

func (s servers) newDatabase(t *testing.T) *testbed.Database {
	switch {
	case s.mysql != nil:
		return s.mysql.DatabaseFor(t)
	case s.standby != nil:
		return s.standby.DatabaseFor(t)
	}
	return testbed.DatabaseFor(t)
}

// storeAddr returns the address at which instances find a database.
func (s servers) storeAddr(database *testbed.Database) string {
	if s.standby != nil {
		return s.standby.Front.Addr
	}
	return database.Server.Addr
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
