// Package gate decides claims. It is the typed Go around the Redis scripts of
// package lua: each file here declares the arguments and replies of the scripts
// that it runs.
//
// A gate is open while it passes the checks in lua/prelude.lua, and closed
// otherwise. A locked gate is a closed one that somebody is working on.
package gate

import (
	"context"
	"log/slog"
	"sync"

	"github.com/redis/go-redis/v9"

	"coupond/internal/gate/redisconn"
	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	// maxPipeline is the most scripts that are sent to a server together.
	maxPipeline = 256
	// maxPairs is the most pairs of values in one script's list. It keeps a call under
	// the 3,999 arguments that some managed servers allow.
	maxPairs = 1900
)

// ErrClosed is the refusal of a gate that is waiting to be recovered.
var ErrClosed = issuance.Refuse(issuance.Recovering, "the coupon's gate is being recovered; nothing was changed")

// Config is what a [Gate] is made of.
type Config struct {
	Redis *redisconn.Client
	// Deployment is the store's random ID, which every key carries.
	Deployment  string
	Durability  redisconn.Durability
	MinReplicas int
	Log         *slog.Logger
}

// Gate runs the scripts. It implements [issuance.Gate].
type Gate struct {
	cfg       Config
	keys      keyspace
	pipelines issuance.Batcher[*redis.Client, *scriptCall]

	mu    sync.Mutex
	conns map[*redis.Client]*redisconn.Conn
	// seen is the furthest that this instance has seen each coupon's gate get. A gate
	// that is behind that has lost data.
	seen map[int64]position
}

// position is how far a gate has got.
type position struct{ epoch, serial int64 }

func (p position) before(other position) bool {
	return p.epoch < other.epoch || p.epoch == other.epoch && p.serial < other.serial
}

// New returns a gate. The caller closes the Redis client.
func New(cfg Config) *Gate {
	cfg.Log = pace.Throttle(cfg.Log)
	g := &Gate{
		cfg: cfg, keys: keyspace{deployment: cfg.Deployment, tags: 1},
		conns: map[*redis.Client]*redisconn.Conn{}, seen: map[int64]position{},
	}
	g.pipelines.Limit = maxPipeline
	g.pipelines.Size = func(*scriptCall) int { return 1 }
	g.pipelines.Handle = g.execPipeline
	switch cfg.Redis.Topology {
	case redisconn.Cluster:
		g.keys.tags = clusterTags
	case redisconn.Embedded:
		g.pipelines.Limit = 1 // its connections have no buffer, so a long pipeline would deadlock
	case redisconn.Single, redisconn.Sentinel:
	}
	return g
}

// Topology returns the kind of Redis behind the gate.
func (g *Gate) Topology() redisconn.Topology { return g.cfg.Redis.Topology }

// Ping checks that every primary answers.
func (g *Gate) Ping(ctx context.Context) error { return g.cfg.Redis.Ping(ctx) }

// see notes that a coupon's gate has reached a position.
func (g *Gate) see(couponID int64, reached position) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.seen[couponID].before(reached) {
		g.seen[couponID] = reached
	}
}

// furthest returns how far this instance knows a coupon's gate to have got.
func (g *Gate) furthest(couponID int64) position {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.seen[couponID]
}
