package redisconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"

	"github.com/redis/go-redis/v9"
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// tlsDialer accepts a certificate for the address that it dials, or for the host of
// one of the URL's addresses. Cluster and Sentinel usually announce their nodes by
// IP, while the nodes' certificate has only the name that the user was given.
func tlsDialer(config *tls.Config, urlAddrs []string) dialer {
	expecting := func(name string) dialer {
		config := config.Clone()
		config.ServerName = name // "" stands for the host that is dialled
		return redis.NewDialer(&redis.Options{DialTimeout: dialTimeout, TLSConfig: config})
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := expecting("")(ctx, network, addr)
		if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
			for _, urlAddr := range urlAddrs {
				// A second handshake leaves the whole verification to crypto/tls.
				if host, _, _ := net.SplitHostPort(urlAddr); mismatch.Certificate.VerifyHostname(host) == nil {
					return expecting(host)(ctx, network, addr)
				}
			}
		}
		return conn, err
	}
}
