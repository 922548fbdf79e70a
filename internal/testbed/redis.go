package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"github.com/redis/go-redis/v9"
)

const (
	snapshotFile = "dump.rdb"
	aofFolder    = "appendonlydir"
)

// RedisOptions change a server that by default syncs every write to disk and
// never evicts.
type RedisOptions struct {
	// NoFsync turns the append-only file off, so a restart loses everything.
	NoFsync bool
	// TLS makes the port speak only TLS.
	TLS      bool
	Password string
	// Args follow the defaults on the command line, and so override them.
	Args []string
}

// Redis is a running redis-server.
type Redis struct {
	*Process
	Trust
	Addr string

	password string
	client   *redis.Client
}

// StartRedis starts an empty Redis.
func StartRedis(ctx context.Context, options RedisOptions) (*Redis, error) {
	return startRedis(ctx, "redis", options, func(*Process) ([]string, error) { return nil, nil })
}

// startRedis puts the arguments from role first, where redis-server expects a
// configuration file.
func startRedis(ctx context.Context, name string, options RedisOptions, role func(*Process) ([]string, error)) (*Redis, error) {
	server, err := redisProgram.find(ctx)
	if err != nil {
		return nil, err
	}
	r := &Redis{password: options.Password}
	r.Process, err = launch(ctx, name, func(p *Process) (Command, error) {
		port, err := p.reservePort()
		if err != nil {
			return Command{}, err
		}
		r.Addr = port.Addr
		args, err := role(p)
		if err != nil {
			return Command{}, err
		}
		args = append(args, "--bind", loopback, "--save", "", "--maxmemory-policy", "noeviction")
		if !options.NoFsync {
			args = append(args, "--appendonly", "yes", "--appendfsync", "always")
		}
		if options.Password != "" {
			args = append(args, "--requirepass", options.Password)
		}
		if options.TLS {
			var certificate string
			if r.Trust, certificate, err = issueCertificate(p.dir); err != nil {
				return Command{}, err
			}
			args = append(args, "--port", "0", "--tls-port", port.String(), "--tls-auth-clients", "no",
				"--tls-cert-file", certificate, "--tls-key-file", certificate)
		} else {
			args = append(args, "--port", port.String())
		}
		return Command{Path: server.path, Args: append(args, options.Args...), Env: server.env, Ready: r.ping}, nil
	})
	if err != nil {
		return nil, err
	}
	r.client = r.newClient()
	return r, nil
}

func (r *Redis) newClient() *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr: r.Addr, Password: r.password, TLSConfig: r.TLSConfig(), ContextTimeoutEnabled: true,
	})
}

func (r *Redis) ping(ctx context.Context) error {
	// go-redis logs and backs off after a refused dial, so it is spared those.
	if err := accepting(ctx, r.Addr); err != nil {
		return err
	}
	client := r.newClient()
	defer client.Close()
	return client.Ping(ctx).Err()
}

func accepting(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// URL is the value for coupond's --redis.
func (r *Redis) URL() string { return r.URLVia(r.Addr) }

// URLVia is URL with the address of a proxy in place of the server's.
func (r *Redis) URLVia(addr string) string {
	u := url.URL{Scheme: "redis", Host: addr}
	if r.CAFile != "" {
		u.Scheme = "rediss"
	}
	if r.password != "" {
		u.User = url.UserPassword("", r.password)
	}
	return u.String()
}

// Client is a shared client with go-redis's default retries. Close closes it.
func (r *Redis) Client() *redis.Client { return r.client }

// Close kills the server and deletes its data.
func (r *Redis) Close() {
	_ = r.client.Close()
	r.Process.Close()
}

// Snapshot is the content of a Redis at one moment, in RDB form.
type Snapshot []byte

// Snapshot saves what the server holds now.
func (r *Redis) Snapshot(ctx context.Context) (Snapshot, error) {
	if err := await(ctx, func(ctx context.Context) error { return r.client.Save(ctx).Err() }); err != nil {
		return nil, fmt.Errorf("save a snapshot: %w", err)
	}
	// Left in place, the file would be loaded by a plain restart too.
	path := filepath.Join(r.dir, snapshotFile)
	snapshot, err := os.ReadFile(path)
	return snapshot, errors.Join(err, os.Remove(path))
}

// RestartFrom kills the server and starts it again with nothing but the
// snapshot, as an operator restoring a backup would.
func (r *Redis) RestartFrom(snapshot Snapshot) error {
	r.Kill()
	// With the append-only file on, Redis ignores dump.rdb, so the snapshot is
	// also made the base of a new one.
	aof, path := filepath.Join(r.dir, aofFolder), filepath.Join(r.dir, snapshotFile)
	const base = "appendonly.aof.1.base.rdb"
	err := errors.Join(
		os.RemoveAll(aof),
		os.Mkdir(aof, 0o750),
		os.WriteFile(filepath.Join(aof, base), snapshot, 0o600),
		os.WriteFile(filepath.Join(aof, "appendonly.aof.manifest"), []byte("file "+base+" seq 1 type b\n"), 0o600),
		os.WriteFile(path, snapshot, 0o600),
	)
	if err != nil {
		return fmt.Errorf("restore a snapshot: %w", err)
	}
	return errors.Join(r.Restart(), os.Remove(path))
}
