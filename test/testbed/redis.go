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
	TLS bool
	// NameOnly leaves the IP out of the certificate, which is then only for "localhost".
	NameOnly bool
	Password string
	// Args follow the defaults on the command line, and so override them.
	Args []string
}

func (o RedisOptions) issueCertificate(dir string) (Trust, error) {
	if o.NameOnly {
		return issueCertificateFor(dir, nil)
	}
	return issueCertificate(dir)
}

// Redis is a running redis-server.
type Redis struct {
	*Process
	Trust
	Addr string

	port, busPort *Port
	onStart       []any
	password      string
	client        *redis.Client
}

// StartRedis starts an empty Redis.
func StartRedis(ctx context.Context, options RedisOptions) (*Redis, error) {
	return startRedis(ctx, options, redisRole{name: "redis"})
}

// redisRole is what sets a member of a group apart from a lone server.
type redisRole struct {
	name string
	// trust is the group's, so that members accept each other.
	trust Trust
	// config goes into a file, which the server rewrites as its role changes.
	config  string
	flags   []string
	cluster bool
	// onStart is a command to send after each start.
	onStart []any
}

func startRedis(ctx context.Context, options RedisOptions, role redisRole) (*Redis, error) {
	server, err := redisProgram.find(ctx)
	if err != nil {
		return nil, err
	}
	r := &Redis{Trust: role.trust, password: options.Password, onStart: role.onStart}
	r.Process, err = launch(ctx, role.name, func(p *Process) (Command, error) {
		args, err := r.configure(p, options, role)
		return Command{Path: server.path, Args: append(args, options.Args...), Env: server.env, Ready: r.ready}, err
	})
	if err != nil {
		return nil, err
	}
	r.client = r.newClient()
	return r, nil
}

// configure reserves the server's ports and returns its arguments.
func (r *Redis) configure(p *Process, options RedisOptions, role redisRole) ([]string, error) {
	var err error
	if r.port, err = p.reservePort(); err != nil {
		return nil, err
	}
	r.Addr = r.port.Addr
	file := filepath.Join(p.dir, "redis.conf")
	args := append([]string{file}, role.flags...)
	args = append(args, "--bind", loopback, "--save", "", "--maxmemory-policy", "noeviction", "--repl-diskless-sync-delay", "0")
	if !options.NoFsync {
		args = append(args, "--appendonly", "yes", "--appendfsync", "always")
	}
	if options.Password != "" {
		args = append(args, "--requirepass", options.Password, "--masterauth", options.Password)
	}
	if role.cluster {
		if r.busPort, err = p.reservePort(); err != nil {
			return nil, err
		}
		args = append(args, "--cluster-enabled", "yes", "--cluster-port", r.busPort.String())
	}
	if options.TLS && r.CAFile == "" {
		if r.Trust, err = options.issueCertificate(p.dir); err != nil {
			return nil, err
		}
	}
	if options.TLS {
		args = append(args, "--port", "0", "--tls-port", r.port.String(), "--tls-auth-clients", "no",
			"--tls-cert-file", r.serverFile, "--tls-key-file", r.serverFile, "--tls-ca-cert-file", r.CAFile,
			"--tls-replication", "yes", "--tls-cluster", "yes")
	} else {
		args = append(args, "--port", r.port.String())
	}
	return args, os.WriteFile(file, []byte(role.config), 0o600)
}

func (r *Redis) newClient() *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr: r.Addr, Password: r.password, TLSConfig: r.TLSConfig(), ContextTimeoutEnabled: true,
	})
}

func (r *Redis) ready(ctx context.Context) error {
	// go-redis logs and backs off after a refused dial, so it is spared those.
	if err := accepting(ctx, r.Addr); err != nil {
		return err
	}
	client := r.newClient()
	defer client.Close()
	if r.onStart != nil {
		return client.Do(ctx, r.onStart...).Err()
	}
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
func (r *Redis) URLVia(addr string) string { return r.url("", addr).String() }

func (r *Redis) url(schemeSuffix, hosts string) *url.URL {
	u := &url.URL{Scheme: "redis" + schemeSuffix, Host: hosts}
	if r.CAFile != "" {
		u.Scheme = "rediss" + schemeSuffix
	}
	if r.password != "" {
		u.User = url.UserPassword("", r.password)
	}
	return u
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
	if err := Await(ctx, func(ctx context.Context) error { return r.client.Save(ctx).Err() }); err != nil {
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
