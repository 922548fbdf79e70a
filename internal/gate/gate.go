package gate

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"coupond/internal/gate/redisconn"
	"coupond/issuance"
)

// maxPipeline is the most scripts that are sent to a server together.
const maxPipeline = 256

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
	cfg   Config
	keys  keyspace
	calls issuance.Batcher[*redis.Client, *scriptCall]

	mu    sync.Mutex
	links map[*redis.Client]*link
	marks map[int64]mark
}

// mark is the furthest that this instance has seen a coupon's gate get. A gate
// that is behind it has gone backwards.
type mark struct{ epoch, serial int64 }

// New returns a gate. The caller closes the Redis.
func New(cfg Config) *Gate {
	g := &Gate{
		cfg: cfg, keys: keyspace{deployment: cfg.Deployment, tags: 1},
		links: map[*redis.Client]*link{}, marks: map[int64]mark{},
	}
	g.calls.Limit, g.calls.Size, g.calls.Handle = maxPipeline, func(*scriptCall) int { return 1 }, g.execPipeline
	switch cfg.Redis.Topology {
	case redisconn.Cluster:
		g.keys.tags = clusterTags
	case redisconn.Embedded:
		g.calls.Limit = 1 // its connections have no buffer, so a long pipeline would deadlock
	case redisconn.Single, redisconn.Sentinel:
	}
	return g
}

// Topology returns the kind of Redis behind the gate.
func (g *Gate) Topology() redisconn.Topology { return g.cfg.Redis.Topology }

// Ping checks that every primary answers.
func (g *Gate) Ping(ctx context.Context) error { return g.cfg.Redis.Ping(ctx) }

// prepare returns a call with the arguments that every script takes, and room
// for more.
func (g *Gate) prepare(script *redis.Script, c *issuance.Coupon, more int) *scriptCall {
	seen := g.see(c.ID, mark{epoch: c.Epoch})
	return &scriptCall{
		script: script, keys: g.keys.script(c.ID, c.UID), done: make(chan struct{}),
		args: append(make([]any, 0, 4+more), nil, c.ID, seen.epoch, seen.serial),
	}
}

// start sends a call on its way to the server that holds its keys.
func (g *Gate) start(ctx context.Context, e *scriptCall) {
	client, err := g.cfg.Redis.Primary(ctx, e.keys[0])
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		e.err = fmt.Errorf("redis: %w", err)
		close(e.done)
		return
	}
	g.calls.Add(client, e)
}

// run runs a script for a coupon and returns its reply.
func (g *Gate) run(ctx context.Context, script *redis.Script, c *issuance.Coupon, args ...any) (*reply, error) {
	e := g.prepare(script, c, len(args))
	e.args = append(e.args, args...)
	g.start(ctx, e)
	return e.wait(ctx)
}

// ask runs a script whose reply is 1 or 0.
func (g *Gate) ask(ctx context.Context, script *redis.Script, c *issuance.Coupon, args ...any) (bool, error) {
	r, err := g.run(ctx, script, c, args...)
	if err != nil {
		return false, err
	}
	yes := r.bool()
	return yes, r.err
}

// execPipeline takes one pipeline to a server, and drops the link after any error, so
// that the next is to wherever the primary is now.
func (g *Gate) execPipeline(client *redis.Client, calls []*scriptCall) {
	// While a server is silent, those that were given up must not each cost a timeout.
	if calls = slices.DeleteFunc(calls, func(e *scriptCall) bool { return e.taken.Load() }); len(calls) == 0 {
		return
	}
	g.mu.Lock()
	l := g.links[client]
	if l == nil {
		l = &link{conn: client.EphemeralConn(), cfg: &g.cfg, shortfall: rate.Sometimes{Interval: time.Minute}}
		g.links[client] = l
	}
	g.mu.Unlock()

	ctx := context.Background() // the connection's timeouts bound each step
	if err := l.execPipeline(ctx, calls); err != nil {
		g.mu.Lock()
		delete(g.links, client)
		g.mu.Unlock()
		_ = l.conn.Close()
		g.cfg.Redis.Rediscover(ctx)
	}
}

// see raises a coupon's mark, and returns it.
func (g *Gate) see(couponID int64, seen mark) mark {
	g.mu.Lock()
	defer g.mu.Unlock()
	if old := g.marks[couponID]; old.epoch > seen.epoch || old.epoch == seen.epoch && old.serial >= seen.serial {
		return old
	}
	g.marks[couponID] = seen
	return seen
}
