package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Durability says what an answer that shows an issuance waits for.
type Durability string

// The levels of durability.
const (
	AOF     Durability = "aof"     // Redis has fsynced it
	Replica Durability = "replica" // replicas have it, or else the store
	Commit  Durability = "commit"  // the store has it
	Memory  Durability = "memory"  // Redis has it in memory
)

// Choice is a level of durability, and the reason for it in words for the log.
type Choice struct {
	Level  Durability
	Reason string
}

var errFewReplicas = errors.New("too few replicas")

// obstacles are what keeps a Redis from the fast levels. Each is nil if nothing does.
type obstacles struct {
	// identity is set if a restart or a failover might go unnoticed, which rules out
	// every level but commit.
	identity error
	// doubt is set if a proxy could be neither seen nor ruled out. The operator may
	// know better, so it only keeps coupond from choosing a fast level by itself.
	doubt    error
	replicas error
	fsync    error
}

// add takes on the obstacles of another primary.
func (o *obstacles) add(other obstacles) {
	o.identity, o.doubt = cmp.Or(o.identity, other.identity), cmp.Or(o.doubt, other.doubt)
	o.replicas, o.fsync = cmp.Or(o.replicas, other.replicas), cmp.Or(o.fsync, other.fsync)
}

// choose returns the strongest fast level that nothing stands against, or else commit.
// Replicas come first: where there are any, a failover can leave the fsynced disk behind.
func (o *obstacles) choose(topology Topology) Choice {
	switch unproven := cmp.Or(o.identity, o.doubt); {
	case unproven != nil:
		return Choice{Commit, unproven.Error()}
	case o.replicas == nil && topology == Single:
		return Choice{Replica, "Redis has replicas online, and answers WAIT"}
	case o.replicas == nil:
		return Choice{Replica, "Redis can fail over, and answers WAIT"}
	case topology != Single:
		return Choice{Commit, fmt.Sprintf("Redis can fail over, but %v", o.replicas)}
	case o.fsync == nil:
		return Choice{AOF, "Redis fsyncs each write before it replies"}
	default:
		return Choice{Commit, fmt.Sprintf("not replica: %v; not aof: %v", o.replicas, o.fsync)}
	}
}

// refuse returns why a level that the operator named cannot be had, or nil.
func (o *obstacles) refuse(level Durability) error {
	var obstacle error
	switch level {
	case AOF:
		obstacle = cmp.Or(o.identity, o.fsync)
	case Replica:
		obstacle = cmp.Or(o.identity, o.replicas)
	case Memory:
		obstacle = o.identity
	case Commit:
	}
	if obstacle == nil {
		return nil
	}
	return fmt.Errorf("--durability=%s cannot be had: %w; or pass --durability=commit, or leave the flag out", level, obstacle)
}

// findObstacles questions one primary, whose INFO is given. It returns an error only
// if the server stops answering.
func (r *Client) findObstacles(ctx context.Context, c *redis.Client, info string, minReplicas int) (obstacles, error) {
	o := obstacles{fsync: checkFsync(ctx, c)}
	// A script runs in the process that holds the data, whoever answers INFO.
	inner, innerErr := c.Eval(ctx, "return redis.call('INFO')", nil).Text()
	switch {
	case identityOf(info) == noIdentity:
		o.identity = errNoIdentity
	case innerErr != nil:
		o.doubt = fmt.Errorf("a proxy cannot be ruled out, since scripts may not call INFO (%w)", innerErr)
	case infoField(inner, "run_id") != infoField(info, "run_id"):
		o.identity = errors.New("INFO describes a proxy, not the server that runs the scripts, so a failover could go unnoticed")
	}

	waitErr := c.Do(ctx, "wait", 0, 1).Err()
	// Under Sentinel or Cluster a missing replica is what a failover leaves, and an
	// instance must be able to start then. Its answers wait for the store meanwhile.
	if online := onlineReplicas(info); waitErr != nil {
		o.replicas = fmt.Errorf("WAIT is refused (%w)", waitErr)
	} else if online < minReplicas && r.Topology == Single {
		o.replicas = fmt.Errorf("%w: %d online, and --min-replicas is %d", errFewReplicas, online, minReplicas)
	}

	// Some proxies hang up on a command that they do not know, so any error above is
	// an obstacle, as long as the server is still there.
	return o, c.Ping(ctx).Err()
}

// checkFsync makes sure that a server syncs each write before it replies.
func checkFsync(ctx context.Context, c redis.Cmdable) error {
	var fixes []string
	for _, want := range [][2]string{{"appendonly", "yes"}, {"appendfsync", "always"}, {"no-appendfsync-on-rewrite", "no"}} {
		got, err := c.ConfigGet(ctx, want[0]).Result()
		if err != nil {
			return fmt.Errorf("fsync cannot be verified without CONFIG GET (%w)", err)
		}
		if got[want[0]] != want[1] {
			fixes = append(fixes, "CONFIG SET "+want[0]+" "+want[1])
		}
	}
	if len(fixes) > 0 {
		return fmt.Errorf("no fsync before each reply; run: %s; CONFIG REWRITE", strings.Join(fixes, "; "))
	}
	return nil
}
