package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"coupond/internal/gate/redisconn"
)

// link is one of the connections over which a server gets scripts. A coupon always uses the same.
type link struct {
	server *redis.Client
	number int64
}

// send queues a call for the server that holds its keys.
func (g *Gate) send(ctx context.Context, call *scriptCall) {
	server, err := g.cfg.Redis.Primary(ctx, call.keys[0])
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		call.err = fmt.Errorf("redis: %w", err)
		close(call.done)
		return
	}
	g.pipelines.Add(link{server, call.couponID % linksPerServer}, call)
}

// execPipeline sends a server the calls that are ready, of whichever coupons. They
// share a round trip, an fsync and a wait for replicas. The batcher runs one
// pipeline at a time for each link.
func (g *Gate) execPipeline(to link, calls []*scriptCall) {
	// While a server is silent, calls that were given up must not cost another timeout.
	calls = slices.DeleteFunc(calls, func(call *scriptCall) bool { return call.taken.Load() })
	if len(calls) == 0 {
		return
	}
	ctx := context.Background() // the connection's timeouts bound each step
	conn := g.connOf(to)
	identity, err := conn.Identity(ctx)

	// Until now a caller could give up and know that nothing was sent.
	calls = take(calls)
	for _, call := range calls {
		call.err = err
	}
	if err == nil {
		err = g.evalAll(ctx, conn, keysFormat+identity, calls)
	}
	durable := false
	if slices.ContainsFunc(calls, (*scriptCall).showsPending) {
		durable = conn.AwaitDurable(ctx)
	}
	for _, call := range calls {
		call.durable = durable
		close(call.done)
	}
	if err != nil {
		g.dropConn(ctx, to)
	}
}

// take returns the calls that their callers have not given up, and now cannot.
func take(calls []*scriptCall) []*scriptCall {
	taken := calls[:0]
	for _, call := range calls {
		if call.taken.CompareAndSwap(false, true) {
			taken = append(taken, call)
		}
	}
	return taken
}

// evalAll runs the calls, gives each its result, and returns one of their errors.
func (g *Gate) evalAll(ctx context.Context, conn *redisconn.Conn, identity string, calls []*scriptCall) (failure error) {
	for evals := range slices.Chunk(g.joinCalls(identity, calls), g.commandsAtOnce) {
		pipe := conn.Pipeline()
		for _, e := range evals {
			e.cmd = e.script.EvalSha(ctx, pipe, e.keys, e.args...)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			// A script that the server did not know has not run, so it can be sent whole.
			for _, e := range evals {
				if isNoScript(e.cmd.Err()) {
					e.cmd = e.script.Eval(ctx, pipe, e.keys, e.args...)
				}
			}
			_, _ = pipe.Exec(ctx) // each command carries its own error
		}
		for _, e := range evals {
			failure = cmp.Or(e.handOut(), failure)
		}
	}
	return failure
}

func isNoScript(err error) bool {
	return errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT")
}

func (g *Gate) connOf(l link) *redisconn.Conn {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.conns[l] == nil {
		g.conns[l] = g.cfg.Redis.NewConn(l.server, g.cfg.Durability, g.cfg.MinReplicas, g.cfg.Log)
	}
	return g.conns[l]
}

// dropConn closes a connection after an error, so that the next one goes to
// wherever the primary is now.
func (g *Gate) dropConn(ctx context.Context, l link) {
	g.mu.Lock()
	conn := g.conns[l]
	delete(g.conns, l)
	g.mu.Unlock()
	_ = conn.Close()
	g.cfg.Redis.Rediscover(ctx)
}
