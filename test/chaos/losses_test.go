package chaos

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// losses are the faults in which Redis goes backwards, or the gate moves.
var losses = []fault{
	{name: "redis-flushed", on: everyTopology, play: func(d *drop) { d.amidQueuedWins(d.flush) }},
	{name: "redis-flushed-as-it-sells-out", on: everyTopology, last: true, play: flushLastWins},
	{name: "state-key-deleted", on: everyTopology, play: deleting("state")},
	{name: "holders-key-deleted", on: everyTopology, play: deleting("holders")},
	{name: "ledger-key-deleted", on: everyTopology, play: deleting("ledger")},
	{name: "backlogged-key-deleted", on: everyTopology, play: deleting("backlogged")},
	{name: "pending-key-deleted", on: everyTopology, play: deleting("pending")},
	{name: "old-snapshot-restored", on: single, play: restoreSnapshot},
	{name: "sentinel-split-to-lagging-replica", on: []topology{sentinel}, splits: true, play: splitSentinel},
	{name: "sentinel-failover-and-back", on: []topology{sentinel}, play: failOverAndBack},
	{name: "cluster-failover", on: []topology{cluster}, play: failOverCluster},
	{name: "cluster-slot-migrated", on: []topology{cluster}, play: migrateSlot},
	{name: "fresh-database-on-old-redis", on: everyTopology, play: deployAfresh},
}

// flushLastWins strikes when all the stock that the store still has is in queues,
// so that a single win too many oversells.
func flushLastWins(d *drop) {
	defer d.focus()() // or the side coupons would take the slots
	relist := d.divert(d.fleet...)
	total := d.gateCount() + queuedWins
	d.change(d.main, Change{Total: &total})
	d.strike()
	for _, in := range d.fleet {
		in.toStore.Cut()
	}
	relist()
	d.await("the last wins", func() bool { return d.gateCount() == total })
	d.harmAndRelease(d.flush)
}

func deleting(name string) func(*drop) {
	return func(d *drop) { d.amidQueuedWins(func() { d.deleteKeys(name) }) }
}

// deleteKeys deletes keys of the main coupon's gate, in one step.
func (d *drop) deleteKeys(names ...string) {
	keys := make([]string, len(names))
	for i, name := range names {
		if keys[i] = d.main.keys + name; name == "backlogged" || name == "pending" {
			tag, _, _ := strings.Cut(d.main.keys, "}")
			keys[i] = tag + "}:" + name
		}
	}
	deleted, err := d.primary().Client().Del(d.ctx(), keys...).Result()
	d.must(err)
	require.EqualValues(d.t, len(keys), deleted, "not all of %s were there", keys)
}

func restoreSnapshot(d *drop) {
	snapshot, err := d.redis.Snapshot(d.ctx())
	d.must(err)
	d.restock()
	d.amidQueuedWins(func() { d.must(d.redis.RestartFrom(snapshot)) })
}

func (d *drop) lagSentinelReplica() *testbed.Redis {
	replicas, err := d.sentinel.Replicas(d.ctx())
	d.must(err)
	lagging := pick(d.dice, replicas...)
	d.must(lagging.Lag(d.ctx()))
	return lagging
}

// splitSentinel leaves the victim on the old primary, which goes on taking writes.
func splitSentinel(d *drop) {
	lagging := d.lagSentinelReplica()
	d.restock()
	split := func() { d.must(d.sentinel.Split(d.ctx(), lagging)) }
	if pick(d.dice, true, false) {
		d.amidQueuedWins(split)
	} else {
		d.strike()
		split()
	}
	time.Sleep(3 * time.Second)
	d.must(d.regroup(d.ctx()))
}

// failOverAndBack keeps the store away throughout, so that no recovery comes in
// between, and the gate returns to the process that verified it.
func failOverAndBack(d *drop) {
	first, second := d.primary(), d.lagSentinelReplica()
	d.restock()
	d.amidQueuedWins(func() {
		d.must(d.sentinel.Failover(d.ctx(), second))
		d.must(d.regroup(d.ctx()))
		d.must(d.sentinel.Failover(d.ctx(), first))
	})
	d.must(d.regroup(d.ctx()))
}

func failOverCluster(d *drop) {
	replica, err := d.cluster.Replica(d.ctx(), d.main.keys)
	d.must(err)
	d.amidQueuedWins(func() {
		d.must(replica.Lag(d.ctx()))
		time.Sleep(straggle / 2)
		d.must(d.cluster.Failover(d.ctx(), d.main.keys))
	})
	d.must(d.regroup(d.ctx()))
}

func migrateSlot(d *drop) {
	d.queueWins(d.fleet...)
	d.strike()
	d.must(d.cluster.MigrateSlot(d.ctx(), d.main.keys, func() {
		d.reconnect(d.fleet...)
		d.awaitTrouble()
		time.Sleep(straggle)
	}))
	d.must(d.regroup(d.ctx()))
}

// deployAfresh runs a whole drop on a new database, with the same coupon IDs and the
// same users, beside the one in progress. Each must keep the promises by itself.
func deployAfresh(d *drop) {
	d.strike()
	fresh := openDrop(d.t, d.schedule, d.servers, d.binary)
	require.Equal(d.t, d.main.id, fresh.main.id)
	requireNone(d.t, fresh.finish())
	for _, in := range fresh.fleet {
		in.kill()
	}
}
