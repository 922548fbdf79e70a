package redisconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"coupond/issuance"
)

const (
	// identityLife is how long a connection reuses the identity that it read with INFO.
	// The process behind a connection never changes, and cannot be demoted, resynchronised
	// and promoted again so fast. The scripts do not call INFO themselves: it is slow, and
	// some servers forbid it in a script.
	identityLife = 20 * time.Millisecond
	// replicaRest is how long answers skip the replicas after these were too slow.
	replicaRest = time.Second
	// fsyncRecheck is how often the server's fsync settings are read again.
	fsyncRecheck = 5 * time.Second
)

// Conn is one connection to a primary, which knows what server it has reached and
// how firmly that server holds its writes. One goroutine uses it at a time, and
// nobody does after an error.
type Conn struct {
	*redis.Conn
	topology    Topology
	durability  Durability
	minReplicas int
	log         *slog.Logger

	identity     string
	identifiedAt time.Time
	replicas     int
	restUntil    time.Time
	restCause    error
	fsyncs       bool
	fsyncCheckAt time.Time
}

// NewConn returns a connection to a server that [Client.Primary] has named. It
// connects when it is first used.
func (r *Client) NewConn(server *redis.Client, durability Durability, minReplicas int, log *slog.Logger) *Conn {
	return &Conn{Conn: server.EphemeralConn(), topology: r.Topology, durability: durability, minReplicas: minReplicas, log: log}
}

// Identity names the Redis process and its history of writes. It changes with every
// restart and failover, which is when writes can be lost. Reading it also refreshes
// what [Conn.AwaitDurable] knows of the replicas and of fsync.
func (c *Conn) Identity(ctx context.Context) (string, error) {
	if c.topology == Embedded {
		return string(Embedded), nil
	}
	// Wall time, because the monotonic clock stops while a machine is suspended.
	now := time.Now().Round(0)
	if now.Sub(c.identifiedAt).Abs() < identityLife {
		return c.identity, nil
	}
	if err := c.readInfo(ctx); err != nil {
		return "", fmt.Errorf("redis: %w", err)
	}
	c.identifiedAt = now
	if c.durability == AOF && now.Sub(c.fsyncCheckAt).Abs() > fsyncRecheck {
		err := checkFsync(ctx, c.Conn)
		if err != nil {
			c.log.Warn("answers wait for the store until Redis syncs again", "error", err)
		}
		c.fsyncs, c.fsyncCheckAt = err == nil, now
	}
	return c.identity, nil
}

func (c *Conn) readInfo(ctx context.Context) error {
	pipe := c.Pipeline()
	server, replication := pipe.Info(ctx, "server"), pipe.Info(ctx, "replication")
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	info := server.Val() + replication.Val()
	if isReplica(info) {
		return errors.New("the server is a replica")
	}
	// Under commit the store has every win that was shown, and it refuses the wins of
	// a gate that has gone backwards unnoticed.
	identity := identityOf(info)
	if identity == noIdentity && c.durability != Commit {
		return errNoIdentity
	}
	c.identity, c.replicas = identity, onlineReplicas(info)
	return nil
}

// AwaitDurable reports whether Redis holds this connection's writes, and all before
// them, as firmly as the level of durability asks.
func (c *Conn) AwaitDurable(ctx context.Context) bool {
	switch c.durability {
	case Memory:
		return true
	case AOF:
		return c.fsyncs
	case Replica:
		err := c.awaitReplicas(ctx)
		if err != nil {
			c.log.Warn("answers wait for the store until Redis's replicas keep up", "online", c.replicas, "error", err)
		}
		return err == nil
	case Commit:
	}
	return false
}

func (c *Conn) awaitReplicas(ctx context.Context) error {
	if c.replicas < c.minReplicas {
		return errFewReplicas
	}
	if time.Now().Before(c.restUntil) {
		return c.restCause
	}
	acks, err := c.Do(ctx, "wait", c.minReplicas, issuance.ReplicaWait.Milliseconds()).Int()
	if err == nil && acks < c.minReplicas {
		err = fmt.Errorf("%d of %d answered in %s", acks, c.minReplicas, issuance.ReplicaWait)
	}
	if err != nil {
		c.restUntil, c.restCause = time.Now().Add(replicaRest), fmt.Errorf("WAIT: %w", err)
		return c.restCause
	}
	return nil
}
