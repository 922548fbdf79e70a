package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"coupond/internal/gate/redisconn"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"
)

const (
	// identityLife is how long an identity that was read on a connection is used.
	// The process behind a connection never changes, and it cannot be demoted,
	// resynchronised and promoted again in so short a time. Reading it here and not
	// in the scripts keeps INFO off the busy path, and suits servers that forbid it
	// there.
	identityLife = 20 * time.Millisecond
	// replicaWait is how long an answer waits for replicas before it turns to the
	// store, and replicaRest how long they are then left out.
	replicaWait = 250 * time.Millisecond
	replicaRest = time.Second
	// fsyncRecheck is how often the server's fsync settings are read again.
	fsyncRecheck = 5 * time.Second
)

// link is the one connection over which a server gets every script. The calls
// of all coupons that are ready together share a pipeline, and so a round trip, an
// fsync and a WAIT. One goroutine uses a link at a time.
type link struct {
	conn *redis.Conn
	cfg  *Config

	identity     string
	identifiedAt time.Time
	replicas     int
	fsyncs       bool
	fsyncCheckAt time.Time
	restUntil    time.Time
	shortfall    rate.Sometimes
}

// execPipeline runs the calls that their callers still want. After an error the link
// must not be used again.
func (l *link) execPipeline(ctx context.Context, calls []*scriptCall) (err error) {
	err = l.identify(ctx)
	var sent []*scriptCall
	for _, e := range calls {
		if e.taken.CompareAndSwap(false, true) {
			e.args[0], e.err = l.identity, err
			sent = append(sent, e)
			defer close(e.done)
		}
	}
	if err != nil || len(sent) == 0 {
		return err
	}

	cmds := l.send(ctx, sent)
	var showing []*scriptCall
	for i, e := range sent {
		if e.read(cmds[i]); e.err != nil {
			err = e.err
		} else if e.shows != nil && e.shows(&e.reply) {
			showing = append(showing, e)
		}
	}
	if len(showing) > 0 && l.makeDurable(ctx) {
		for _, e := range showing {
			e.durable = true
		}
	}
	return err
}

// send pipelines the calls by hash, and then by source those that the server
// did not know, and so did not run.
func (l *link) send(ctx context.Context, calls []*scriptCall) []*redis.Cmd {
	cmds := make([]*redis.Cmd, len(calls))
	pipe := l.conn.Pipeline()
	for i, e := range calls {
		cmds[i] = e.script.EvalSha(ctx, pipe, e.keys, e.args...)
	}
	if _, err := pipe.Exec(ctx); err == nil {
		return cmds
	}
	for i, e := range calls {
		if err := cmds[i].Err(); errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT") {
			cmds[i] = e.script.Eval(ctx, pipe, e.keys, e.args...)
		}
	}
	_, _ = pipe.Exec(ctx) // each command carries its own error
	return cmds
}

// identify learns which process, and which history of writes, the connection is to.
func (l *link) identify(ctx context.Context) error {
	if l.cfg.Redis.Topology == redisconn.Embedded {
		l.identity = string(redisconn.Embedded)
		return nil
	}
	// Wall time, because the monotonic clock stops while a machine is suspended.
	now := time.Now().Round(0)
	if now.Sub(l.identifiedAt).Abs() < identityLife {
		return nil
	}
	pipe := l.conn.Pipeline()
	server, replication := pipe.Info(ctx, "server"), pipe.Info(ctx, "replication")
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	if redisconn.InfoField(replication.Val(), "role") != "master" {
		return errors.New("redis: the server is a replica")
	}
	runID, replID := redisconn.InfoField(server.Val(), "run_id"), redisconn.InfoField(replication.Val(), "master_replid")
	if runID+replID == "" {
		return errors.New("redis: INFO shows neither run_id nor master_replid")
	}
	// Shortened, so that the state stays in Redis's compact encoding.
	l.identity, l.identifiedAt = fmt.Sprintf("%.20s/%.20s", runID, replID), now
	l.replicas = redisconn.OnlineReplicas(replication.Val())

	if l.cfg.Durability == redisconn.AOF && now.Sub(l.fsyncCheckAt).Abs() > fsyncRecheck {
		err := redisconn.CheckFsync(ctx, l.conn)
		if l.fsyncs, l.fsyncCheckAt = err == nil, now; err != nil {
			l.cfg.Log.Warn("answers wait for the store until Redis syncs again", "error", err)
		}
	}
	return nil
}

// makeDurable reports whether Redis holds what this connection has seen as
// firmly as the configured level asks.
func (l *link) makeDurable(ctx context.Context) bool {
	switch l.cfg.Durability {
	case redisconn.Memory:
		return true
	case redisconn.AOF:
		return l.fsyncs
	case redisconn.Replica:
		if l.replicas >= l.cfg.MinReplicas && time.Now().After(l.restUntil) {
			acks, err := l.conn.Do(ctx, "wait", l.cfg.MinReplicas, replicaWait.Milliseconds()).Int()
			if err == nil && acks >= l.cfg.MinReplicas {
				return true
			}
			l.restUntil = time.Now().Add(replicaRest)
		}
		l.shortfall.Do(func() {
			l.cfg.Log.Warn("answers wait for the store until Redis's replicas keep up", "online", l.replicas)
		})
	case redisconn.Commit:
	}
	return false
}
