package redisconn

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"coupond/internal/pace"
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

// warmUp is how long start-up waits for a Redis that is loading its data or
// gathering its replicas.
const warmUp = 8 * time.Second

// DefaultDurability returns the strongest fast level that suits the topology.
func (t Topology) DefaultDurability() Durability {
	switch t {
	case Single:
		return AOF
	case Sentinel, Cluster:
		return Replica
	default:
		return Commit
	}
}

var errFewReplicas = errors.New("too few replicas")

// Check makes sure that Redis can give a level and cannot evict the gate. If not,
// the error says what to change: coupond never changes a Redis's configuration.
func (r *Client) Check(ctx context.Context, level Durability, minReplicas int) error {
	if r.Topology == Embedded {
		if level == AOF || level == Replica {
			return fmt.Errorf("--durability=%s needs --redis: the embedded Redis has no disk and no replicas", level)
		}
		return nil
	}
	began := time.Now()
	isWarmingUp := func(err error) bool {
		return time.Since(began) < warmUp && (errors.Is(err, errFewReplicas) || redis.HasErrorPrefix(err, "LOADING"))
	}
	_, err := pace.Retry(ctx, func() (struct{}, error) {
		return struct{}{}, r.eachPrimary(ctx, func(ctx context.Context, c *redis.Client) error {
			return r.checkServer(ctx, c, level, minReplicas)
		})
	}, isWarmingUp)
	if err != nil {
		return fmt.Errorf("redis at %s: %w%s", r.Addr, err, hint(err))
	}
	return nil
}

// hint names the likely cause of an error that does not.
func hint(err error) string {
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "; give its authority with --redis-ca"
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, io.EOF):
		return "; if it needs TLS, use rediss://"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return "; it did not answer, so check the address, and that rediss:// is used only for a TLS port"
	}
	return ""
}

func (r *Client) checkServer(ctx context.Context, c *redis.Client, level Durability, minReplicas int) error {
	if err := c.Ping(ctx).Err(); err != nil {
		return err
	}
	info, err := c.Info(ctx).Result()
	if err != nil {
		return err
	}
	if policy := infoField(info, "maxmemory_policy"); strings.HasPrefix(policy, "allkeys") {
		return fmt.Errorf("maxmemory-policy %s may evict the gate; run: CONFIG SET maxmemory-policy noeviction", policy)
	}
	if infoField(info, "cluster_enabled") == "1" && r.Topology != Cluster {
		return errors.New("this is a cluster, so --redis must start with redis+cluster://")
	}
	if role := infoField(info, "role"); role != "master" {
		return errors.New("this is not a primary; give --redis the primary, or use redis+sentinel://")
	}
	switch level {
	case AOF:
		return checkFsync(ctx, c)
	case Replica:
		// Under Sentinel or Cluster a missing replica is what a failover leaves, and
		// an instance must be able to start then. Its answers wait for the store.
		if online := onlineReplicas(info); online < minReplicas && r.Topology == Single {
			return fmt.Errorf("%w: %d online, and --durability=replica needs --min-replicas=%d; add one, or pass --durability=commit",
				errFewReplicas, online, minReplicas)
		}
	case Commit, Memory:
	}
	return nil
}

// checkFsync makes sure that a server syncs each write before it replies.
func checkFsync(ctx context.Context, c redis.Cmdable) error {
	var fixes []string
	for _, want := range [][2]string{{"appendonly", "yes"}, {"appendfsync", "always"}, {"no-appendfsync-on-rewrite", "no"}} {
		got, err := c.ConfigGet(ctx, want[0]).Result()
		if err != nil {
			return fmt.Errorf("--durability=aof cannot be verified without CONFIG GET (%w); pass --durability=replica or --durability=commit", err)
		}
		if got[want[0]] != want[1] {
			fixes = append(fixes, "CONFIG SET "+want[0]+" "+want[1])
		}
	}
	if len(fixes) > 0 {
		return fmt.Errorf("--durability=aof needs an fsync before each reply; run: %s; CONFIG REWRITE (or pass --durability=commit)",
			strings.Join(fixes, "; "))
	}
	return nil
}

func onlineReplicas(info string) int { return strings.Count(info, "state=online") }

// infoField returns one value from the text of INFO.
func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}
