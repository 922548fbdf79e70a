// Package server builds one coupond process out of the other packages, runs it, and
// shuts it down.
package server

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"coupond/internal/api"
	"coupond/internal/api/auth"
	"coupond/internal/api/conns"
	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
	"coupond/queue/kafka"
)

// The queues.
const (
	queueChannel = "channel"
	queuePool    = "pool"
	queueKafka   = "kafka"
)

const (
	maxQueueCapacity = 10_000_000
	maxWriters       = store.PoolSize // a connection each
	// defaultShutdownDelay gives a load balancer time to see that an instance is unready.
	defaultShutdownDelay = 2 * time.Second
)

// ServersConfig says where the gate and the store are.
type ServersConfig struct {
	Redis   string `placeholder:"URL" help:"redis://, redis+sentinel:// or redis+cluster:// URL; rediss for TLS. Embedded if not given."`
	RedisCA string `name:"redis-ca" placeholder:"FILE" help:"PEM file of the authority that signed Redis's certificate."`
	MySQL   string `name:"mysql" placeholder:"DSN" help:"user:password@tcp(host:3306)/db or a mysql:// URL. Embedded if not given."`
	MySQLCA string `name:"mysql-ca" placeholder:"FILE" help:"PEM file of the authority that signed MySQL's certificate. Turns TLS on."`
	Data    string `default:"./coupond-data" help:"Embedded mode's folder."`
}

func (c ServersConfig) embedded() bool { return c.Redis == "" && c.MySQL == "" }

func (c ServersConfig) check() error {
	if (c.Redis == "") != (c.MySQL == "") {
		return errors.New("--redis and --mysql go together; give both, or neither for embedded mode")
	}
	return nil
}

// WriterConfig is what `coupond write` and `coupond serve` share.
type WriterConfig struct {
	Servers ServersConfig `embed:""`
	Kafka   kafka.Config  `embed:"" prefix:"kafka-"`
	Writers int           `default:"4" help:"Writer goroutines of the pool and kafka queues."`

	// DataNamed says that --data was given, and is not just its default.
	DataNamed bool `kong:"-"`
}

func (c WriterConfig) check(needsKafka bool) error {
	if c.Writers < 1 || c.Writers > maxWriters {
		return fmt.Errorf("--writers must be from 1 to %d", maxWriters)
	}
	if err := c.Servers.check(); err != nil || !needsKafka {
		return err
	}
	return c.Kafka.Check()
}

// WriteConfig configures `coupond write`.
type WriteConfig struct {
	WriterConfig `embed:""`

	// Listen has a variable of its own, since `coupond serve` may run beside it with COUPOND_LISTEN.
	Listen    string   `default:"127.0.0.1:0" env:"COUPOND_WRITE_LISTEN" help:"Address to serve /healthz, /readyz and /metrics on. Port 0 is any free one."`
	AdminKeys []string `name:"admin-key" placeholder:"KEY" help:"A key that may read /metrics."`
	APIKeys   []string `name:"api-key" placeholder:"KEY" help:"Likewise. Beyond loopback, one of the two is required."`
}

// callers gives both kinds of key the same role, since either may read /metrics.
func (c WriteConfig) callers() auth.Config {
	return auth.Config{AdminKeys: slices.Concat(c.AdminKeys, c.APIKeys), LoopbackOnly: auth.IsLoopback(c.Listen)}
}

// ServeConfig configures `coupond serve`.
type ServeConfig struct {
	Listen         string               `default:"127.0.0.1:8080" help:"Address to serve HTTP on."`
	MaxConnections int                  `placeholder:"N" help:"Client connections at once. The default is 20,000, or what the limit on open files safely allows."`
	Queue          string               `default:"channel" enum:"channel,pool,kafka" help:"What carries wins to the store: channel, pool or kafka."`
	QueueCapacity  int                  `default:"100000" help:"Issuances that the queue holds before claims get QUEUE_FULL."`
	KafkaWrite     bool                 `default:"true" negatable:"" help:"Write from Kafka in this process; without it, run coupond write."`
	Durability     redisconn.Durability `placeholder:"LEVEL" help:"What a 200 waits for: aof, replica, commit or memory. Unset: the strongest fast level that Redis proves, else commit."`
	MinReplicas    int                  `default:"1" help:"Replicas that --durability=replica waits for."`

	ShutdownDelay   *time.Duration `placeholder:"2s" help:"How long to go on serving, unready, after SIGTERM. 0 in embedded mode."`
	ShutdownTimeout time.Duration  `default:"25s" help:"How long the drain may take after that."`

	WriterConfig `embed:""`
	API          api.Config `embed:""`

	// OnReady, if set, gives a test in this process the services behind the API.
	OnReady func(api.Deps) `kong:"-"`
}

// resolve checks the configuration, and fills in what depends on other flags.
func (c *ServeConfig) resolve() error {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return fmt.Errorf("--listen must be host:port: %w", err)
	}
	limit, err := conns.Limit(c.MaxConnections)
	if err != nil {
		return err
	}
	c.MaxConnections = limit
	c.API.LoopbackOnly = c.Servers.embedded() && auth.IsLoopback(c.Listen)
	if c.ShutdownDelay == nil && c.Servers.embedded() {
		c.ShutdownDelay = new(time.Duration(0))
	} else if c.ShutdownDelay == nil {
		c.ShutdownDelay = new(defaultShutdownDelay)
	}
	switch {
	case c.QueueCapacity < 1 || c.QueueCapacity > maxQueueCapacity:
		return fmt.Errorf("--queue-capacity must be from 1 to %d", maxQueueCapacity)
	case !slices.Contains([]redisconn.Durability{"", redisconn.AOF, redisconn.Replica, redisconn.Commit, redisconn.Memory}, c.Durability):
		return errors.New("--durability must be aof, replica, commit or memory")
	case c.MinReplicas < 1:
		return errors.New("--min-replicas must be at least 1")
	case *c.ShutdownDelay < 0:
		return errors.New("--shutdown-delay must not be negative")
	case c.ShutdownTimeout <= 0:
		return errors.New("--shutdown-timeout must be positive")
	}
	if err := c.check(c.Queue == queueKafka); err != nil {
		return err
	}
	return c.API.Check()
}
