package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
)

// redisGroup is what Sentinel and Cluster have in common: servers that share
// options and a certificate, and are closed together.
type redisGroup struct {
	Trust
	// Nodes are the servers that hold data, whatever their present role.
	Nodes []*Redis

	dir     string
	members []*Redis // Nodes and sentinels
}

// form prepares the group and has assemble add its members.
func (g *redisGroup) form(options RedisOptions, assemble func() error) error {
	var err error
	if g.dir, err = scratchDir("group"); err != nil {
		return err
	}
	if options.TLS {
		g.Trust, err = options.issueCertificate(g.dir)
	}
	if err == nil {
		err = assemble()
	}
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, g.LogTail())
		g.Close()
	}
	return err
}

func (g *redisGroup) add(ctx context.Context, options RedisOptions, role redisRole) (*Redis, error) {
	role.trust = g.Trust
	role.name = fmt.Sprintf("%s%d", role.name, len(g.members))
	member, err := startRedis(ctx, options, role)
	if err == nil {
		g.members = append(g.members, member)
	}
	return member, err
}

// Close kills every member and deletes its data.
func (g *redisGroup) Close() {
	for _, member := range g.members {
		member.Close()
	}
	discard(g.dir)
}

// LogTail is the end of every member's log.
func (g *redisGroup) LogTail() string {
	var logs strings.Builder
	for _, member := range g.members {
		fmt.Fprintf(&logs, "%s\n(that was %s)\n", member.LogTail(), member.Addr)
	}
	return logs.String()
}

func (g *redisGroup) node(addr string) (*Redis, error) {
	for _, node := range g.Nodes {
		if node.Addr == addr {
			return node, nil
		}
	}
	return nil, fmt.Errorf("%s is no node of this group", addr)
}

// reachable leaves out the servers that are killed or paused.
func reachable(servers []*Redis) []*Redis {
	return slices.DeleteFunc(slices.Clone(servers), func(r *Redis) bool { return !r.responsive() })
}

// each calls do for every reachable server, up to the first error.
func each(servers []*Redis, do func(*Redis) error) error {
	for _, server := range reachable(servers) {
		if err := do(server); err != nil {
			return fmt.Errorf("%s: %w", server.Addr, err)
		}
	}
	return nil
}

func hostList(servers []*Redis) string {
	addrs := make([]string, len(servers))
	for i, server := range servers {
		addrs[i] = server.Addr
	}
	return strings.Join(addrs, ",")
}

// Lag stops a replica from getting its primary's writes until CatchUp, while
// it still answers. Sentinel will promote it for about 20 seconds.
func (r *Redis) Lag(ctx context.Context) error {
	// A paused replica would find the writes in its socket; one that cannot log
	// in to its primary never sees them.
	return errors.Join(
		r.client.Do(ctx, "config", "set", "masteruser", "nobody", "masterauth", "wrong").Err(),
		r.client.ClientKillByFilter(ctx, "type", "master").Err(),
	)
}

// CatchUp undoes Lag. The replica reconnects within a second.
func (r *Redis) CatchUp(ctx context.Context) error {
	return errors.Join(
		r.client.Do(ctx, "config", "set", "masteruser", "", "masterauth", r.password).Err(),
		r.client.ConfigRewrite(ctx).Err(),
	)
}

// upstream is the address of the server's primary, or "" if it is one itself.
func (r *Redis) upstream(ctx context.Context) (addr string, linked bool, err error) {
	info := r.client.InfoMap(ctx, "replication")
	if info.Err() != nil {
		return "", false, info.Err()
	}
	fields := info.Val()["Replication"]
	if fields["role"] == "master" {
		return "", false, nil
	}
	return net.JoinHostPort(fields["master_host"], fields["master_port"]), fields["master_link_status"] == "up", nil
}

// follows returns nil once the server is a synchronised replica of primary.
func (r *Redis) follows(ctx context.Context, primary *Redis) error {
	addr, linked, err := r.upstream(ctx)
	if err != nil {
		return err
	}
	replicas, err := primary.client.Info(ctx, "replication").Result()
	if err == nil && (addr != primary.Addr || !linked || !strings.Contains(replicas, "port="+r.port.String()+",state=online")) {
		err = fmt.Errorf("not yet a replica of %s", primary.Addr)
	}
	return err
}
