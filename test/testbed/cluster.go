package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	clusterShards    = 3
	clusterSlots     = 16384
	migrateTimeoutMS = 30_000

	// A replica may take over however far behind it is, and stays in its shard.
	clusterConfig = `cluster-node-timeout 2000
cluster-replica-validity-factor 0
cluster-allow-replica-migration no
repl-ping-replica-period 1
`
)

// Cluster is a Redis Cluster of three primaries with a replica each.
type Cluster struct {
	redisGroup

	ids    map[*Redis]string
	client *redis.ClusterClient
}

// StartCluster returns once every node serves and every replica is in step.
func StartCluster(ctx context.Context, options RedisOptions) (*Cluster, error) {
	c := &Cluster{ids: map[*Redis]string{}}
	if err := c.form(options, func() error { return c.assemble(ctx, options) }); err != nil {
		return nil, fmt.Errorf("start Redis Cluster: %w", err)
	}
	c.client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: strings.Split(hostList(c.Nodes), ","), Password: options.Password,
		TLSConfig: c.TLSConfig(), ContextTimeoutEnabled: true,
	})
	return c, nil
}

func (c *Cluster) assemble(ctx context.Context, options RedisOptions) error {
	for i := range 2 * clusterShards {
		node, err := c.add(ctx, options, redisRole{name: "redis", config: clusterConfig, cluster: true})
		if err != nil {
			return err
		}
		if c.ids[node], err = node.client.ClusterMyID(ctx).Result(); err != nil {
			return err
		}
		// Distinct epochs and a full mesh spare the nodes seconds of gossip.
		commands := [][]any{{"cluster", "set-config-epoch", i + 1}}
		if i < clusterShards {
			first, last := i*clusterSlots/clusterShards, (i+1)*clusterSlots/clusterShards-1
			commands = append(commands, []any{"cluster", "addslotsrange", first, last})
		}
		for _, peer := range c.Nodes {
			commands = append(commands, []any{"cluster", "meet", loopback, peer.port.Number, peer.busPort.Number})
		}
		for _, command := range commands {
			if err := node.client.Do(ctx, command...).Err(); err != nil {
				return err
			}
		}
		c.Nodes = append(c.Nodes, node)
	}
	for i, replica := range c.Nodes[clusterShards:] {
		err := Await(ctx, func(ctx context.Context) error { return replica.client.ClusterReplicate(ctx, c.ids[c.Nodes[i]]).Err() })
		if err != nil {
			return err
		}
	}
	return c.Heal(ctx)
}

// URL is the value for coupond's --redis.
func (c *Cluster) URL() string { return c.Nodes[0].url("+cluster", hostList(c.Nodes)).String() }

// Client is a shared client with go-redis's default retries. Close closes it.
func (c *Cluster) Client() *redis.ClusterClient { return c.client }

// Close kills every node and deletes its data.
func (c *Cluster) Close() {
	_ = c.client.Close()
	c.redisGroup.Close()
}

// Heal undoes Lag, and waits until every running node serves, knows each
// shard, and as a replica is in step.
func (c *Cluster) Heal(ctx context.Context) error {
	if err := each(c.Nodes, func(node *Redis) error { return node.CatchUp(ctx) }); err != nil {
		return err
	}
	return Await(ctx, func(ctx context.Context) error {
		return each(c.Nodes, func(node *Redis) error { return c.settled(ctx, node) })
	})
}

func (c *Cluster) settled(ctx context.Context, node *Redis) error {
	info, infoErr := node.client.ClusterInfo(ctx).Result()
	peers, peersErr := node.client.ClusterNodes(ctx).Result()
	addr, _, err := node.upstream(ctx)
	if err := errors.Join(infoErr, peersErr, err); err != nil {
		return err
	}
	if !strings.Contains(info, "cluster_state:ok") {
		return errors.New("the cluster is down")
	}
	if len(reachable(c.Nodes)) == len(c.Nodes) && strings.Count(peers, "slave ") != clusterShards {
		return errors.New("it does not know every replica")
	}
	if addr == "" {
		return nil
	}
	primary, err := c.node(addr)
	if err != nil {
		return err
	}
	return node.follows(ctx, primary)
}

func (c *Cluster) slot(ctx context.Context, key string) (int, error) {
	nodes := reachable(c.Nodes)
	if len(nodes) == 0 {
		return 0, errors.New("every node is down")
	}
	slot, err := nodes[0].client.ClusterKeySlot(ctx, key).Result()
	return int(slot), err
}

// Primary waits until the running nodes agree on who serves key.
func (c *Cluster) Primary(ctx context.Context, key string) (primary *Redis, err error) {
	err = Await(ctx, func(ctx context.Context) error {
		primary, err = c.agreedPrimary(ctx, key)
		return err
	})
	return primary, err
}

func (c *Cluster) agreedPrimary(ctx context.Context, key string) (*Redis, error) {
	slot, err := c.slot(ctx, key)
	if err != nil {
		return nil, err
	}
	var owners []string
	err = each(c.Nodes, func(node *Redis) error {
		ranges, err := node.client.ClusterSlots(ctx).Result() //nolint:staticcheck // It is what go-redis routes by, so it shows what clients see.
		for _, r := range ranges {
			if r.Start <= slot && slot <= r.End {
				owners = append(owners, r.Nodes[0].Addr)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(slices.Compact(slices.Clone(owners))) != 1 {
		return nil, fmt.Errorf("the nodes give slot %d to %v", slot, owners)
	}
	return c.node(owners[0])
}

// Replica returns the running replica in the shard of key.
func (c *Cluster) Replica(ctx context.Context, key string) (*Redis, error) {
	primary, err := c.Primary(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, node := range reachable(c.Nodes) {
		if addr, _, err := node.upstream(ctx); err != nil || addr == primary.Addr {
			return node, err
		}
	}
	return nil, fmt.Errorf("%s has no running replica", primary.Addr)
}

// Failover promotes the replica in the shard of key without letting it catch
// up, whether the primary is alive or not, and waits until the nodes agree.
func (c *Cluster) Failover(ctx context.Context, key string) error {
	replica, err := c.Replica(ctx, key)
	if err != nil {
		return err
	}
	// An election can be refused for seconds after the last one; a takeover cannot.
	if err := replica.client.Do(ctx, "cluster", "failover", "takeover").Err(); err != nil {
		return err
	}
	return errors.Join(c.awaitPrimary(ctx, key, replica), replica.CatchUp(ctx))
}

func (c *Cluster) awaitPrimary(ctx context.Context, key string, want *Redis) error {
	return Await(ctx, func(ctx context.Context) error {
		primary, err := c.agreedPrimary(ctx, key)
		if err == nil && primary != want {
			err = fmt.Errorf("%s is not yet served by %s", key, want.Addr)
		}
		return err
	})
}

// MigrateSlot moves the slot of key to another shard, one key at a time.
// midway, unless nil, runs after the second, while the slot is split in two. The first
// alone may be a coupon's tally, which no claim needs.
func (c *Cluster) MigrateSlot(ctx context.Context, key string, midway func()) error {
	slot, slotErr := c.slot(ctx, key)
	from, err := c.Primary(ctx, key)
	if err := errors.Join(slotErr, err); err != nil {
		return err
	}
	nodes := reachable(c.Nodes)
	other := slices.IndexFunc(nodes, func(node *Redis) bool {
		addr, _, err := node.upstream(ctx)
		return err == nil && addr == "" && node != from
	})
	if other < 0 {
		return errors.New("no other primary is running")
	}
	to := nodes[other]
	setSlot := func(node *Redis, state string, peer *Redis) error {
		return node.client.Do(ctx, "cluster", "setslot", slot, state, c.ids[peer]).Err()
	}
	err = errors.Join(setSlot(to, "importing", from), setSlot(from, "migrating", to))
	if err == nil {
		err = moveKeys(ctx, slot, from, to, midway)
	}
	if err == nil {
		err = errors.Join(setSlot(to, "node", to), setSlot(from, "node", to))
	}
	if err != nil {
		return fmt.Errorf("migrate slot %d: %w", slot, err)
	}
	return c.awaitPrimary(ctx, key, to)
}

func moveKeys(ctx context.Context, slot int, from, to *Redis, midway func()) error {
	for moved := 1; ; moved++ {
		keys, err := from.client.ClusterGetKeysInSlot(ctx, slot, 1).Result()
		if err != nil || len(keys) == 0 {
			return err
		}
		command := []any{"migrate", loopback, to.port.Number, keys[0], 0, migrateTimeoutMS}
		if to.password != "" {
			command = append(command, "auth", to.password)
		}
		if err := from.client.Do(ctx, command...).Err(); err != nil {
			return err
		}
		if midway != nil && moved == 2 {
			midway()
		}
	}
}
