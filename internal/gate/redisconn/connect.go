package redisconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	dialTimeout = time.Second
	// ioTimeout ends a wait on a silent Redis in time to answer the claims behind it.
	ioTimeout = 2 * time.Second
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
	Addr     string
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
	if Harden(options); topology == Sentinel {
		options.ReadTimeout = sentinelTimeout
		r.Commands = redis.NewFailoverClient(options.Failover()).WithTimeout(ioTimeout)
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
	return &Client{Topology: Embedded, Addr: string(Embedded), Commands: redis.NewUniversalClient(Harden(options)), mini: mini}
}

// Harden turns go-redis's retries off: a script sent twice would hide that its
// first run may have won.
func Harden(o *redis.UniversalOptions) *redis.UniversalOptions {
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = -1, 1, true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	o.Protocol, o.DisableIdentity = 2, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return o
}

var errScheme = errors.New("must start with redis://, redis+sentinel:// or redis+cluster://, or their rediss forms")

func parseURL(rawURL string, roots *x509.CertPool) (Topology, *redis.UniversalOptions, error) {
	// A list of hosts is more than net/url reads, so it is taken out first.
	scheme, rest, hasScheme := strings.Cut(rawURL, "://")
	if !hasScheme {
		return "", nil, errScheme
	}
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest[:end], "@") + 1
	u, err := url.Parse(scheme + "://" + rest[:start] + "hosts" + rest[end:])
	if err != nil || strings.Contains(u.EscapedPath()+u.EscapedFragment(), "@") || u.Fragment != "" {
		return "", nil, errors.New("is not a URL; percent-encode any of /?#@% in its password")
	}

	o := &redis.UniversalOptions{Username: u.User.Username()}
	o.Password, _ = u.User.Password()
	transport, kind, _ := strings.Cut(u.Scheme, "+")
	topology, port, path, query := Single, "6379", strings.Trim(u.Path, "/"), u.Query()
	switch {
	case transport != "redis" && transport != "rediss", kind != "" && kind != string(Sentinel) && kind != string(Cluster):
		return "", nil, errScheme
	case kind == string(Sentinel):
		topology, port = Sentinel, "26379"
		if o.MasterName, path, _ = strings.Cut(path, "/"); o.MasterName == "" {
			return "", nil, errors.New("must name the master, as in redis+sentinel://host1:26379,host2:26379/mymaster")
		}
		o.SentinelUsername, o.SentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
		query.Del("sentinel_username")
		query.Del("sentinel_password")
	case kind == string(Cluster):
		topology, o.IsClusterMode = Cluster, true
	}
	if len(query) > 0 {
		return "", nil, errors.New("takes no query but sentinel_username and sentinel_password, with redis+sentinel://")
	}
	if path != "" {
		if o.DB, err = strconv.Atoi(path); err != nil || o.DB < 0 || o.DB > 0 && topology == Cluster {
			return "", nil, errors.New("must end in a database number, or none; a cluster has only 0")
		}
	}
	if o.Addrs, err = parseHosts(rest[start:end], port); err != nil {
		return "", nil, err
	}
	if topology == Single && len(o.Addrs) > 1 {
		return "", nil, errors.New("has several hosts, so it must start with redis+sentinel:// or redis+cluster://")
	}
	if transport == "rediss" {
		o.TLSConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	} else if roots != nil {
		return "", nil, errors.New("must start with rediss to use a CA")
	}
	return topology, o, nil
}

func parseHosts(list, defaultPort string) (addrs []string, _ error) {
	for host := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" {
			return nil, errors.New("must name each server as host or host:port")
		}
		port := u.Port()
		if port == "" {
			port = defaultPort
		}
		addrs = append(addrs, net.JoinHostPort(u.Hostname(), port))
	}
	return addrs, nil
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

// eachPrimary visits the servers that hold keys. It finds them by sample keys,
// because a cluster also lists as primaries those that are dead or have no slots.
func (r *Client) eachPrimary(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	samples := 1
	if r.Topology == Cluster {
		samples = 1024
	}
	visited := map[*redis.Client]bool{}
	for sample := range samples {
		client, err := r.Primary(ctx, strconv.Itoa(sample))
		if err == nil && !visited[client] {
			visited[client], err = true, visit(ctx, client)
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
	return r.eachPrimary(ctx, func(ctx context.Context, c *redis.Client) error { return c.Ping(ctx).Err() })
}

// Close closes the connections, and ends an embedded Redis.
func (r *Client) Close() {
	_ = r.Commands.Close()
	if r.mini != nil {
		r.mini.Close()
	}
}
