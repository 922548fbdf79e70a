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

	"coupond/internal/gate/redisconn"
	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	// maxPipeline is the most calls that are sent to a server together.
	maxPipeline = 256
	// linksPerServer is how many pipelines a server may have under way. With a second one,
	// Redis has work while this process reads the replies of the first.
	linksPerServer = 2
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
	pipelines issuance.Batcher[link, *scriptCall]
	// commandsAtOnce is the most commands that are sent before their replies are read.
	commandsAtOnce int

	mu    sync.Mutex
	conns map[link]*redisconn.Conn
	seen  map[int64]progress
}

// progress is what this instance knows of how far a coupon's gate has got. A gate that is
// behind either has lost data, or has been replaced.
type progress struct {
	// epoch is the highest that the store has named, and reached is what the gate has shown.
	epoch   int64
	reached position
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
		cfg: cfg, keys: keyspace{deployment: cfg.Deployment, tags: 1}, commandsAtOnce: maxPipeline,
		conns: map[link]*redisconn.Conn{}, seen: map[int64]progress{},
	}
	g.pipelines.Limit = maxPipeline
	g.pipelines.Size = func(*scriptCall) int { return 1 }
	g.pipelines.Handle = g.execPipeline
	switch cfg.Redis.Topology {
	case redisconn.Cluster:
		g.keys.tags = clusterTags
	case redisconn.Embedded:
		g.commandsAtOnce = 1 // its connections have no buffer, so a long pipeline would deadlock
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
	if known := g.seen[couponID]; known.reached.before(reached) {
		g.seen[couponID] = progress{known.epoch, reached}
	}
}

// furthest notes the coupon's epoch, and returns where its gate must at least be.
func (g *Gate) furthest(c *issuance.Coupon) position {
	g.mu.Lock()
	defer g.mu.Unlock()
	known := g.seen[c.ID]
	if known.epoch < c.Epoch {
		known.epoch = c.Epoch
		g.seen[c.ID] = known
	}
	if known.reached.epoch < known.epoch {
		return position{epoch: known.epoch}
	}
	return known.reached
}

// HasGoneBack reports whether a gate is behind where this instance has seen it.
func (g *Gate) HasGoneBack(couponID int64, info Info) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return position{info.Epoch, info.Serial}.before(g.seen[couponID].reached)
}

func (g *Gate) forget(couponID int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.seen, couponID)
}
