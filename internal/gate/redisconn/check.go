package redisconn

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"coupond/internal/pace"
)

const (
	// warmUp is how long start-up waits for a Redis that is loading its data or
	// gathering its replicas.
	warmUp = 8 * time.Second
	// oldestMajor is the first Redis that the scripts are written for.
	oldestMajor = 6
)

// Check makes sure that Redis can run the gate and cannot evict it, and settles the
// level of durability: the named one, or for "" the best that this Redis proves.
// Its error says what to change: coupond never changes a Redis's configuration.
func (r *Client) Check(ctx context.Context, named Durability, minReplicas int) (Choice, error) {
	if r.Topology == Embedded {
		if named == AOF || named == Replica {
			return Choice{}, fmt.Errorf("--durability=%s needs --redis: the embedded Redis has no disk and no replicas", named)
		}
		return namedOr(named, Choice{Commit, "the embedded Redis has no disk and no replicas"}), nil
	}
	began := time.Now()
	isWarmingUp := func(err error) bool {
		return time.Since(began) < warmUp && (errors.Is(err, errFewReplicas) || isPassing(err.Error()))
	}
	choice, err := pace.Retry(ctx, func() (Choice, error) { return r.checkPrimaries(ctx, named, minReplicas) }, isWarmingUp)
	if err != nil {
		return Choice{}, fmt.Errorf("redis at %s: %w%s", r.Addr, err, hint(err))
	}
	return choice, nil
}

// namedOr returns the level that was named, if any, and otherwise the given choice.
func namedOr(named Durability, chosen Choice) Choice {
	if named == "" {
		return chosen
	}
	return Choice{named, "--durability names it"}
}

func (r *Client) checkPrimaries(ctx context.Context, named Durability, minReplicas int) (Choice, error) {
	var all obstacles
	err := r.eachPrimary(ctx, func(c *redis.Client, tag string) error {
		info, err := r.checkServer(ctx, c)
		if err != nil {
			return err
		}
		if err := probe(ctx, c, tag); err != nil || named == Commit {
			return err
		}
		found, err := r.findObstacles(ctx, c, info, minReplicas)
		all.add(found)
		return err
	})
	if err != nil {
		return Choice{}, err
	}
	return namedOr(named, all.choose(r.Topology)), all.refuse(named)
}

// checkServer returns a primary's INFO, unless that shows it to be of no use.
func (r *Client) checkServer(ctx context.Context, c *redis.Client) (info string, _ error) {
	if err := c.Ping(ctx).Err(); err != nil {
		return "", err
	}
	info, err := c.Info(ctx).Result()
	if err != nil {
		return "", fmt.Errorf("claims need INFO: %w", err)
	}
	version, policy := infoField(info, "redis_version"), infoField(info, "maxmemory_policy")
	switch {
	case isTooOld(version):
		return "", fmt.Errorf("this is Redis %s, and coupond needs %d.0 or later", version, oldestMajor)
	case strings.HasPrefix(policy, "allkeys"):
		return "", fmt.Errorf("maxmemory-policy %s may evict the gate; run: CONFIG SET maxmemory-policy noeviction", policy)
	case infoField(info, "cluster_enabled") == "1" && r.Topology != Cluster:
		return "", errors.New("this is a cluster, so --redis must start with redis+cluster://")
	// Valkey calls it server_mode.
	case isReplica(info), cmp.Or(infoField(info, "redis_mode"), infoField(info, "server_mode")) == "sentinel":
		return "", errors.New("this is not a primary; give --redis the primary, or use redis+sentinel://")
	}
	return info, nil
}

// isTooOld passes a server that shows no version, which the probe then judges.
func isTooOld(version string) bool {
	digits, _, _ := strings.Cut(version, ".")
	major, err := strconv.Atoi(digits)
	return err == nil && major < oldestMajor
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
