// Package redisconn connects to Redis: a single server, Sentinel, Cluster, or one
// embedded in this process. It also knows how firmly that Redis holds a write.
package redisconn

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"coupond/issuance"
)

const (
	dialTimeout = time.Second
	// sentinelTimeout lets a dial give up on a silent Sentinel and still ask the
	// others; go-redis stays with one whose silence uses up the dial's whole time.
	sentinelTimeout = 300 * time.Millisecond
)

// Every failure comes back as an error, so go-redis's own log would only repeat
// them, a line a dial.
func init() { logging.Disable() }

// Topology is the kind of Redis behind the gate.
type Topology string

// The topologies.
const (
	Embedded Topology = "embedded"
	Single   Topology = "single"
	Sentinel Topology = "sentinel"
	Cluster  Topology = "cluster"
)

// Client is a client of one of the topologies.
type Client struct {
	Topology Topology
	// Addr names the servers, and holds no secret.
	Addr string
	// Commands is for what needs neither an identity nor durability. The rest goes
	// through a [Conn].
	Commands redis.UniversalClient
	mini     *miniredis.Miniredis
}

// Connect returns a client for a URL of one of these forms, with "rediss" for TLS:
//
//	redis://[user:password@]host[:port][/db]
//	redis+sentinel://[user:password@]host[:port],…/master[/db][?sentinel_username=…&sentinel_password=…]
//	redis+cluster://[user:password@]host[:port],…
//
// Roots, if not nil, replace the system's. Errors never quote the URL.
func Connect(rawURL string, roots *x509.CertPool) (*Client, error) {
	topology, options, err := parseURL(rawURL, roots)
	if err != nil {
		return nil, err
	}
	r := &Client{Topology: topology, Addr: strings.Join(options.Addrs, ",")}
	harden(options)
	if options.TLSConfig != nil {
		options.Dialer = tlsDialer(options.TLSConfig, options.Addrs)
	}
	if topology == Sentinel {
		options.ReadTimeout = sentinelTimeout
		r.Commands = redis.NewFailoverClient(options.Failover()).WithTimeout(issuance.RedisTimeout)
	} else {
		r.Commands = redis.NewUniversalClient(options)
	}
	return r, nil
}

// Embed returns a Redis that lives in this process and has no port.
func Embed() *Client {
	mini := miniredis.NewMiniRedis()
	options := &redis.UniversalOptions{
		Addrs:  []string{string(Embedded)},
		Dialer: func(context.Context, string, string) (net.Conn, error) { return mini.Dial() },
	}
	return &Client{Topology: Embedded, Addr: string(Embedded), Commands: redis.NewUniversalClient(harden(options)), mini: mini}
}

// EmbeddedFields returns the names of a hash's fields. It is only for an embedded Redis,
// whose other clients wait for less this way than behind a reply of that size.
func (r *Client) EmbeddedFields(key string) ([]string, error) {
	fields, err := r.mini.HKeys(key)
	if errors.Is(err, miniredis.ErrKeyNotFound) {
		return nil, nil
	}
	return fields, err
}

// harden turns go-redis's retries off: a script sent twice would hide that its
// first run may have won.
func harden(o *redis.UniversalOptions) *redis.UniversalOptions {
	o.MaxRetries, o.DialerRetries = -1, 1
	o.ContextTimeoutEnabled = true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, issuance.RedisTimeout, issuance.RedisTimeout
	o.Protocol, o.DisableIdentity = 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return o
}

// Primary returns the client of the server that holds a key.
func (r *Client) Primary(ctx context.Context, key string) (*redis.Client, error) {
	switch client := r.Commands.(type) {
	case *redis.ClusterClient:
		return client.MasterForKey(ctx, key)
	case *redis.Client:
		return client, nil
	}
	return nil, fmt.Errorf("redis: unexpected client %T", r.Commands)
}

// eachPrimary visits the servers that hold keys, each with a hash tag that it holds.
// It finds them by sample tags, because a cluster also lists as primaries those that
// are dead or have no slots.
func (r *Client) eachPrimary(ctx context.Context, visit func(server *redis.Client, tag string) error) error {
	samples := 1
	if r.Topology == Cluster {
		samples = 1024 // enough to fall on every shard
	}
	visited := map[*redis.Client]bool{}
	for sample := range samples {
		tag := strconv.Itoa(sample)
		client, err := r.Primary(ctx, tag)
		if err == nil && !visited[client] {
			visited[client] = true
			err = visit(client, tag)
		}
		if err != nil {
			r.Rediscover(ctx)
			return err
		}
	}
	return nil
}

// Rediscover has a cluster's client find out again which server holds what.
func (r *Client) Rediscover(ctx context.Context) {
	if cluster, ok := r.Commands.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx)
	}
}

// Ping checks that every primary answers.
func (r *Client) Ping(ctx context.Context) error {
	return r.eachPrimary(ctx, func(c *redis.Client, _ string) error { return c.Ping(ctx).Err() })
}

// Close closes the connections, and ends an embedded Redis.
func (r *Client) Close() {
	_ = r.Commands.Close()
	if r.mini != nil {
		r.mini.Close()
	}
}
