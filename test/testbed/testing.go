package testbed

import (
	"context"
	"sync"
	"testing"
)

// Main runs a package's tests and then [CloseShared]:
//
//	func TestMain(m *testing.M) { testbed.Main(m) }
func Main(m *testing.M) {
	defer CloseShared()
	m.Run()
}

var shared struct {
	sync.Mutex
	mysql *MySQL
}

// CloseShared stops the MySQL behind [DatabaseFor] and deletes the binaries
// from [BuildCoupond].
func CloseShared() {
	shared.Lock()
	defer shared.Unlock()
	if shared.mysql != nil {
		shared.mysql.Close()
		shared.mysql = nil
	}
	discardBuilds()
}

func sharedMySQL(ctx context.Context) (*MySQL, error) {
	shared.Lock()
	defer shared.Unlock()
	var err error
	if shared.mysql == nil {
		shared.mysql, err = StartMySQL(ctx, MySQLOptions{Fast: true})
	}
	return shared.mysql, err
}

// DatabaseFor gives a test an empty database on a Fast server that the whole
// test binary shares. A test that kills or pauses its server uses [MySQLFor].
func DatabaseFor(tb testing.TB) *Database {
	tb.Helper()
	server, err := sharedMySQL(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	return server.DatabaseFor(tb)
}

// DatabaseFor gives a test an empty database on this server.
func (m *MySQL) DatabaseFor(tb testing.TB) *Database {
	tb.Helper()
	database, err := m.NewDatabase(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(database.Close)
	return database
}

// RedisFor is [StartRedis] for one test.
func RedisFor(tb testing.TB, options RedisOptions) *Redis {
	tb.Helper()
	return startFor(tb, StartRedis, options)
}

// SentinelFor is [StartSentinel] for one test.
func SentinelFor(tb testing.TB, options RedisOptions) *Sentinel {
	tb.Helper()
	return startFor(tb, StartSentinel, options)
}

// ClusterFor is [StartCluster] for one test.
func ClusterFor(tb testing.TB, options RedisOptions) *Cluster {
	tb.Helper()
	return startFor(tb, StartCluster, options)
}

// MySQLFor is [StartMySQL] for one test.
func MySQLFor(tb testing.TB, options MySQLOptions) *MySQL {
	tb.Helper()
	return startFor(tb, StartMySQL, options)
}

// KafkaFor is [StartKafka] for one test.
func KafkaFor(tb testing.TB, options KafkaOptions) *Kafka {
	tb.Helper()
	return startFor(tb, StartKafka, options)
}

// KafkaClusterFor is [StartKafkaCluster] for one test.
func KafkaClusterFor(tb testing.TB, options KafkaOptions) *KafkaCluster {
	tb.Helper()
	return startFor(tb, StartKafkaCluster, options)
}

// ProxyFor is [StartProxy] for one test.
func ProxyFor(tb testing.TB, target string) *Proxy {
	tb.Helper()
	proxy, err := StartProxy(target)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(proxy.Close)
	return proxy
}

// ManagedRedisFor is [StartManagedRedis] for one test.
func ManagedRedisFor(tb testing.TB, server *Redis, options ManagedOptions) *ManagedRedis {
	tb.Helper()
	managed, err := StartManagedRedis(server, options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(managed.Close)
	return managed
}

// CoupondFor is [StartCoupond] for one test.
func CoupondFor(tb testing.TB, options CoupondOptions) *Coupond {
	tb.Helper()
	return startFor(tb, StartCoupond, options)
}

// ProcessFor is [StartProcess] for one test.
func ProcessFor(tb testing.TB, command Command) *Process {
	tb.Helper()
	return startFor(tb, StartProcess, command)
}

type server interface {
	LogTail() string
	Close()
}

// startFor fails the test if the server does not start, closes it when the
// test ends, and shows its log if the test failed.
func startFor[S server, O any](tb testing.TB, start func(context.Context, O) (S, error), options O) S {
	tb.Helper()
	s, err := start(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log(s.LogTail())
		}
		s.Close()
	})
	return s
}
