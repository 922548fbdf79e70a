package chaos

import "time"

// absences are the ways in which the victim is gone, and with it the wins in its queue.
// Each returns what brings it back.
var absences = []struct {
	name  string
	begin func(*drop) (end func())
}{
	{"killed", func(d *drop) func() {
		d.victim.kill()
		d.victim.toStore.Sever() // or its last batch could still arrive
		return func() {
			d.stayDown()
			d.reconnect(d.victim)
			d.revive(d.victim)
		}
	}},
	{"frozen", func(d *drop) func() {
		d.victim.freeze()
		return func() {
			d.linger(pastLease)
			d.reconnect(d.victim)
			d.victim.thaw()
		}
	}},
	// It has lost the store already, and goes on winning for as long as it is let.
	{"cut-off", func(d *drop) func() {
		return func() {
			d.linger(pastLease)
			d.reconnect(d.victim)
		}
	}},
}

// setbacks are the ways in which Redis loses wins. Each gets ready, and returns the harm.
var setbacks = []struct {
	name    string
	on      []topology
	prepare func(*drop) (harm func())
	// rewinds says that Redis goes back to a state that is whole. Only a gate that is behind
	// the store gives that away, so the main coupon's is made to be, and the others rest.
	rewinds bool
}{
	{name: "flush", on: everyTopology, prepare: func(d *drop) func() { return d.flush }},
	{name: "lost-keys", on: everyTopology, prepare: func(d *drop) func() {
		// The wins are gone only if both of the keys that have them are.
		names := pick(d.dice, []string{"state"}, []string{"holders"}, []string{"ledger"}, []string{"holders", "ledger"})
		return func() { d.deleteKeys(names...) }
	}},
	{name: "old-snapshot", on: single, rewinds: true, prepare: func(d *drop) func() {
		snapshot, err := d.redis.Snapshot(d.ctx())
		d.must(err)
		return func() { d.must(d.redis.RestartFrom(snapshot)) }
	}},
	{name: "failover", on: []topology{sentinel, cluster}, rewinds: true, prepare: (*drop).lagForFailover},
}

// pairs are two faults at once. They may end in a hold, so each ends its schedule.
func pairs() []fault {
	all := []fault{{name: "reply-lost-and-flush", on: single, last: true, play: loseReplyAndFlush}}
	for _, absence := range absences {
		for _, setback := range setbacks {
			play := func(d *drop) {
				if setback.rewinds {
					defer d.focus()()
				}
				harm := setback.prepare(d)
				d.restock()
				var end func()
				d.atRisk(func() {
					// The crowd alone might leave the victim with no win to take along.
					d.victim.toStore.Cut()
					d.claimAll(d.victim, d.main, d.newUsers(queuedWins/2))
					d.queueWins(d.fleet...)
					d.strike()
					end = absence.begin(d)
					harm()
				})
				d.reconnect(d.others...)
				end()
			}
			all = append(all, fault{name: "instance-" + absence.name + "-and-" + setback.name, on: setback.on, last: true, play: play})
		}
	}
	return all
}

// atRisk runs what may lose wins for good.
func (d *drop) atRisk(lose func()) {
	storedUpTo := time.Now()
	d.drain()
	lose()
	d.putAtRisk(storedUpTo)
}

// putAtRisk permits a hold, and with it the loss of the wins from a moment until now. Under
// commit it permits neither, since no win is shown before it has its row.
func (d *drop) putAtRisk(since time.Time) {
	if d.topology != singleCommit {
		d.history.AtRisk = &Span{since, time.Now()}
	}
}

// lagForFailover holds a replica back, and returns what promotes it.
func (d *drop) lagForFailover() (failOver func()) {
	if d.cluster != nil {
		replica, err := d.cluster.Replica(d.ctx(), d.main.keys)
		d.must(err)
		d.must(replica.Lag(d.ctx()))
		return func() {
			d.must(d.cluster.Failover(d.ctx(), d.main.keys))
			d.must(d.regroup(d.ctx()))
		}
	}
	replica := d.lagSentinelReplica()
	return func() {
		d.must(d.sentinel.Failover(d.ctx(), replica))
		d.must(d.regroup(d.ctx()))
	}
}

// loseReplyAndFlush shows a user a win that is in no queue, since the instance that made
// it never heard of it, and then takes it from Redis.
func loseReplyAndFlush(d *drop) {
	d.atRisk(func() {
		user := d.winUnheard()
		d.insist(d.main, []string{user})
		d.flush()
	})
}
