package testbed

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/redis/go-redis/v9"
)

// SentinelMaster is the name under which the sentinels know their primary.
const SentinelMaster = "coupond"

const (
	sentinelNodes  = 3
	sentinelCount  = 3
	sentinelQuorum = 2
	// downAfterMS is as short as a crowded machine allows without false alarms.
	downAfterMS       = 2000
	failoverTimeoutMS = 4000

	// The sentinels log in to the nodes as their own user, so that one node can
	// shut them out. The observer may only look: it neither meets the other
	// sentinels nor undoes their work.
	sentinelUser = "sentinel"
	observerUser = "observer"
	userPassword = "testbed-sentinel-password"
	nodeUsers    = "user " + sentinelUser + " on >" + userPassword + " ~* &* +@all\n" +
		"user " + observerUser + " on >" + userPassword + " +ping +info\n"
)

// Sentinel is a primary and two replicas, watched by three sentinels.
type Sentinel struct {
	redisGroup
	Sentinels []*Redis

	// observer is a fourth sentinel, which believes what this type tells it.
	observer *Redis
}

// StartSentinel returns once the replicas are in step and a failover can work.
// Nodes[0] is the first primary. The sentinels share TLS and Password.
func StartSentinel(ctx context.Context, options RedisOptions) (*Sentinel, error) {
	s := &Sentinel{}
	if err := s.form(options, func() error { return s.assemble(ctx, options) }); err != nil {
		return nil, fmt.Errorf("start Sentinel: %w", err)
	}
	return s, nil
}

func (s *Sentinel) assemble(ctx context.Context, options RedisOptions) error {
	config := nodeUsers
	for range sentinelNodes {
		node, err := s.add(ctx, options, redisRole{name: "redis", config: config})
		if err != nil {
			return err
		}
		s.Nodes = append(s.Nodes, node)
		config = fmt.Sprintf("%sreplicaof %s %s\n", nodeUsers, loopback, s.Nodes[0].port)
	}
	addSentinel := func(user string) (*Redis, error) {
		sentinel, err := s.add(ctx, RedisOptions{NoFsync: true, TLS: options.TLS, Password: options.Password}, redisRole{
			name: "sentinel", flags: []string{"--sentinel"},
			// These periods are seconds long by default, and have no setting.
			onStart: []any{"sentinel", "debug", "info-period", 250, "ping-period", 250, "publish-period", 250, "tilt-period", 1000},
		})
		if err != nil {
			return nil, err
		}
		return sentinel, monitor(ctx, sentinel, s.Nodes[0], user)
	}
	for range sentinelCount {
		sentinel, err := addSentinel(sentinelUser)
		if err != nil {
			return err
		}
		s.Sentinels = append(s.Sentinels, sentinel)
	}
	var err error
	if s.observer, err = addSentinel(observerUser); err != nil {
		return err
	}
	return s.Heal(ctx)
}

func monitor(ctx context.Context, sentinel, primary *Redis, user string) error {
	_, err := sentinel.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.Do(ctx, "sentinel", "monitor", SentinelMaster, loopback, primary.port.Number, sentinelQuorum)
		pipe.Do(ctx, "sentinel", "set", SentinelMaster, "auth-user", user, "auth-pass", userPassword,
			"down-after-milliseconds", downAfterMS, "failover-timeout", failoverTimeoutMS, "parallel-syncs", sentinelNodes)
		return nil
	})
	return err
}

// URL is the value for coupond's --redis.
func (s *Sentinel) URL() string { return s.url(s.Sentinels) }

// StaleURL is for the one instance that [Sentinel.Split] leaves behind. It
// learns of a new primary only from Failover and Heal.
func (s *Sentinel) StaleURL() string { return s.url([]*Redis{s.observer}) }

func (s *Sentinel) url(sentinels []*Redis) string {
	u := s.observer.url("+sentinel", hostList(sentinels))
	u.Path = "/" + SentinelMaster
	if password := s.observer.password; password != "" {
		u.RawQuery = url.Values{"sentinel_password": {password}}.Encode()
	}
	return u.String()
}

// Primary waits until the sentinels agree, and returns the node they name.
func (s *Sentinel) Primary(ctx context.Context) (primary *Redis, err error) {
	err = Await(ctx, func(ctx context.Context) error {
		primary, err = s.agreedPrimary(ctx)
		return err
	})
	return primary, err
}

// Replicas returns the nodes other than Primary.
func (s *Sentinel) Replicas(ctx context.Context) ([]*Redis, error) {
	primary, err := s.Primary(ctx)
	if err != nil {
		return nil, err
	}
	return s.others(primary), nil
}

func (s *Sentinel) others(node *Redis) []*Redis {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(other *Redis) bool { return other == node })
}

func (s *Sentinel) agreedPrimary(ctx context.Context) (*Redis, error) {
	var addrs []string
	err := each(s.Sentinels, func(sentinel *Redis) error {
		addr, err := primaryAddr(ctx, sentinel)
		addrs = append(addrs, addr)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(slices.Compact(slices.Clone(addrs))) != 1 {
		return nil, fmt.Errorf("the sentinels name the primaries %v", addrs)
	}
	return s.node(addrs[0])
}

func primaryAddr(ctx context.Context, sentinel *Redis) (string, error) {
	parts, err := sentinel.client.Do(ctx, "sentinel", "get-master-addr-by-name", SentinelMaster).StringSlice()
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(parts[0], parts[1]), nil
}
