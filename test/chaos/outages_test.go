package chaos

import (
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"coupond/test/testbed"
)

// outages are the faults in which something is gone for a while, and keeps its data.
var outages = []fault{
	{name: "instance-killed", on: everyTopology, play: killInstance},
	{name: "instance-paused", on: everyTopology, play: pauseInstance},
	{name: "instance-cut-off", on: everyTopology, harmsKafka: true, play: func(d *drop) { d.cutOff(d.victim.proxies()) }},
	// It still has Redis, and misses the operator's changes.
	{name: "instance-cut-off-from-mysql", on: everyTopology, play: func(d *drop) { d.cutOff([]*testbed.Proxy{d.victim.toStore}) }},
	{name: "instance-frozen-holding-row-lock", on: everyTopology, play: freezeHoldingRowLock},
	{name: "rolling-restart", on: everyTopology, play: restartInTurn},

	{name: "redis-killed", on: everyTopology, play: killRedis},
	{name: "redis-paused", on: everyTopology, play: pauseRedis},
	{name: "redis-cut-off", on: single, play: func(d *drop) {
		d.cutOff(d.links(func(in *instance) *testbed.Proxy { return in.toRedis }))
	}},
	{name: "redis-out-of-memory", on: everyTopology, play: fillRedis},
	{name: "redis-read-only", on: single, play: demoteRedis},

	{name: "mysql-killed", on: everyTopology, harmsMySQL: true, play: func(d *drop) { d.killServer(d.mysql.Process) }},
	{name: "mysql-paused", on: everyTopology, harmsMySQL: true, play: func(d *drop) { d.pauseServer(d.mysql.Process) }},
	{name: "mysql-cut-off", on: everyTopology, play: func(d *drop) {
		d.cutOff(d.links(func(in *instance) *testbed.Proxy { return in.toStore }))
	}},
	{name: "mysql-switched-over", on: everyTopology, needsStandby: true, play: switchOver},

	{name: "kafka-killed", on: everyTopology, kafkaOnly: true, harmsKafka: true, play: func(d *drop) { d.killServer(d.kafka.Process) }},
	{name: "kafka-paused", on: everyTopology, kafkaOnly: true, harmsKafka: true, play: func(d *drop) { d.pauseServer(d.kafka.Process) }},
	{name: "kafka-cut-off", on: everyTopology, kafkaOnly: true, harmsKafka: true, play: func(d *drop) { d.cutOff(d.kafka.Proxies) }},
	{name: "one-of-three-brokers-lost", on: everyTopology, kafkaOnly: true, needsBrokers: true, play: loseBroker},

	{name: "all-killed", on: single, harmsMySQL: true, harmsKafka: true, play: killAll},

	{name: "script-reply-dropped", on: single, play: func(d *drop) { d.winUnheard() }},
	{name: "commit-reply-dropped", on: everyTopology, play: dropCommitReply},
	{name: "scripts-flushed", on: everyTopology, play: func(d *drop) {
		d.strike()
		d.must(d.primary().Client().ScriptFlush(d.ctx()).Err())
	}},
}

// stayDown lets an outage last for less than a lease, or for more.
func (d *drop) stayDown() { d.linger(pick(d.dice, 0, time.Second, 3*time.Second, pastLease)) }

func killInstance(d *drop) {
	d.queueWins(d.fleet...)
	d.strike()
	d.victim.kill()
	d.victim.toStore.Sever() // or its last batch could still arrive
	d.reconnect(d.fleet...)
	d.stayDown()
	d.revive(d.victim)
}

func pauseInstance(d *drop) {
	d.queueWins(d.fleet...)
	d.strike()
	d.victim.freeze()
	d.reconnect(d.fleet...)
	d.linger(pastLease)
	d.victim.thaw()
}

// freezeHoldingRowLock takes whoever writes first, since Kafka chooses the writer.
func freezeHoldingRowLock(d *drop) {
	d.strike()
	d.trap(d.fleet, []point{{sql: sqlCountRows, carriedOut: true}}, d.freezeOnTheSpot)()
}

func restartInTurn(d *drop) {
	d.queueWins(d.fleet...)
	d.strike()
	for _, in := range d.fleet {
		var stopping errgroup.Group
		in.withdraw()
		stopping.Go(in.process.Stop)
		time.Sleep(straggle / 2)
		d.reconnect(d.fleet...)
		d.must(stopping.Wait())
		d.revive(in)
	}
}

func (d *drop) links(to func(*instance) *testbed.Proxy) (proxies []*testbed.Proxy) {
	for _, in := range d.fleet {
		proxies = append(proxies, to(in))
	}
	return proxies
}

// cutOff breaks the network in one of three ways: it refuses, or it goes silent and
// loses what was sent, or it goes silent and delivers that late.
func (d *drop) cutOff(proxies []*testbed.Proxy) {
	cut, sever := (*testbed.Proxy).Cut, (*testbed.Proxy).Sever
	way := pick(d.dice, [2]func(*testbed.Proxy){sever, sever}, [2]func(*testbed.Proxy){cut, sever}, [2]func(*testbed.Proxy){cut, cut})
	d.strike()
	for _, proxy := range proxies {
		way[0](proxy)
	}
	d.linger(pastLease)
	for _, proxy := range proxies {
		way[1](proxy)
		d.must(proxy.Heal())
	}
}

func (d *drop) killServer(server *testbed.Process) {
	d.strike()
	server.Kill()
	d.stayDown()
	d.must(server.Restart())
}

func (d *drop) pauseServer(server *testbed.Process) {
	d.strike()
	server.Pause()
	d.linger(pastLease)
	server.Resume()
}

// switchOver leaves the old primary up, read-only and ever more stale, with the instances'
// connections still open. The crowd has a while to catch them reading there.
func switchOver(d *drop) {
	d.strike()
	d.must(d.standby.Switchover(d.ctx()))
	time.Sleep(3 * time.Second)
}

// loseBroker spares the first broker, which is also the only controller. The broker comes
// back only once the ledgers have drained, which shows that the other two are enough.
func loseBroker(d *drop) {
	lost := pick(d.dice, d.brokers.Brokers[1:]...)
	d.strike()
	if pick(d.dice, true, false) {
		lost.Kill()
	} else {
		lost.Pause()
	}
	d.linger(pastLease)
	d.restock()
	d.drain()
	if lost.Running() {
		lost.Resume()
	} else {
		d.must(lost.Restart())
	}
	d.must(d.brokers.Settle(d.ctx()))
}

// killRedis and pauseRedis lead to a failover, where there is a replica and the time.
func killRedis(d *drop) {
	primary := d.primary()
	d.queueWins(d.fleet...)
	d.strike()
	primary.Kill()
	d.reconnect(d.fleet...)
	d.stayDown()
	d.must(primary.Restart())
	d.must(d.regroup(d.ctx()))
}

func pauseRedis(d *drop) {
	d.pauseServer(d.primary().Process)
	d.must(d.regroup(d.ctx()))
}

func fillRedis(d *drop) {
	primary := d.primary().Client()
	d.strike()
	d.must(primary.ConfigSet(d.ctx(), "maxmemory", "1").Err())
	d.awaitTrouble()
	d.stayDown()
	d.must(primary.ConfigSet(d.ctx(), "maxmemory", "0").Err())
}

func demoteRedis(d *drop) {
	d.strike()
	d.whileDemoted(func() {
		d.awaitTrouble()
		d.stayDown()
	})
}

// whileDemoted makes Redis the replica of a primary that is not there. Afterwards it has
// all its data and a new identity.
func (d *drop) whileDemoted(meanwhile func()) {
	nobody, err := testbed.ReservePort()
	d.must(err)
	defer nobody.Release()
	d.must(d.redis.Client().Do(d.ctx(), "replicaof", "127.0.0.1", nobody.Number).Err())
	meanwhile()
	d.must(d.redis.Client().Do(d.ctx(), "replicaof", "no", "one").Err())
}

func killAll(d *drop) {
	all := []*testbed.Process{d.redis.Process, d.mysql.Process}
	if d.kafka != nil {
		all = append(all, d.kafka.Process)
	}
	d.queueWins(d.fleet...)
	d.strike()
	var together errgroup.Group
	for _, in := range d.fleet {
		in.withdraw()
	}
	for _, in := range d.fleet {
		together.Go(func() error {
			in.process.Kill()
			in.toStore.Sever()
			return nil
		})
	}
	for _, server := range all {
		together.Go(server.Restart)
	}
	d.must(together.Wait())
	d.reconnect(d.fleet...)
	for _, in := range d.fleet {
		d.revive(in)
	}
}

// loseReply picks between a reset connection and one that goes silent.
func (d *drop) loseReply() func(*testbed.Proxy, string) *testbed.Trap {
	return pick(d.dice, (*testbed.Proxy).DropReply, (*testbed.Proxy).SwallowReply)
}

// winUnheard loses the reply to a new user's claim, and so to a win.
func (d *drop) winUnheard() (user string) {
	user = d.newUser()
	d.loadScript("claim")
	d.strike()
	trap := d.loseReply()(d.victim.toRedis, user)
	answer := d.claimAll(d.victim, d.main, []string{user})[0]
	d.awaitFired(trap)
	assert.Equal(d.t, outcomeUnknown, answer.Code)
	return user
}

func dropCommitReply(d *drop) {
	var trap *testbed.Trap
	lose := d.loseReply()
	d.strike()
	d.trap(d.fleet, []point{{sql: sqlCountRows}}, func(in *instance) { trap = lose(in.toStore, sqlCommit) })()
	d.awaitFired(trap)
}
