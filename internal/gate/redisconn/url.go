package redisconn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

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
	topology, port := Single, "6379"
	path, query := strings.Trim(u.Path, "/"), u.Query()
	switch {
	case transport != "redis" && transport != "rediss", kind != "" && kind != string(Sentinel) && kind != string(Cluster):
		return "", nil, errScheme
	case kind == string(Sentinel):
		topology, port = Sentinel, "26379"
		o.MasterName, path, _ = strings.Cut(path, "/")
		if o.MasterName == "" {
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
		o.DB, err = strconv.Atoi(path)
		if err != nil || o.DB < 0 || o.DB > 0 && topology == Cluster {
			return "", nil, errors.New("must end in a database number, or none; a cluster has only 0")
		}
	}
	o.Addrs, err = parseHosts(rest[start:end], port)
	if err != nil {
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
		addrs = append(addrs, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)))
	}
	return addrs, nil
}
