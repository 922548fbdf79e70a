package chaos

import (
	"time"

	"github.com/stretchr/testify/assert"
)

var (
	gateLocked  = point{script: "lock", carriedOut: true}
	epochRaised = point{sql: sqlRaiseEpoch, carriedOut: true}
)

// recoveryStep is a place at which a recovering instance can be caught.
type recoveryStep struct {
	name   string
	points []point
}

// recoverySteps are those of every recovery.
var recoverySteps = []recoveryStep{
	{"1-locking", []point{gateLocked}},
	{"2-raising-epoch", []point{gateLocked, epochRaised}},
	{"3-waiting", []point{gateLocked, epochRaised, {sql: sqlCommit, carriedOut: true}, {sql: sqlReadPeers}}},
	// An empty ledger is not read, and step 4 then only notes that the store has every win.
	{"4-writing-ledger", []point{gateLocked, {script: "ledger", orScript: "saved", carriedOut: true}}},
	{"5-marking", []point{gateLocked, {sql: sqlMarkLoaded, carriedOut: true}}},
	{"6-opening", []point{gateLocked, {script: "open"}}},
}

// reloading happens only after Redis has lost data.
var reloading = []point{gateLocked, {script: "clear", carriedOut: true}, {script: "load"}}

// recoveryFaults are those that strike a recovery in progress. One that a new identity set
// off has lost no data, and must not end in a hold. One that follows a flush may.
func recoveryFaults() []fault {
	all := []fault{{name: "flushed-again-during-reload", on: single, play: func(d *drop) {
		d.catchRecovering(reloading, d.flush, d.flusher())
	}}}
	for _, way := range []struct {
		name  string
		catch func(d *drop, at []point, cause func())
	}{
		{"paused", func(d *drop, at []point, cause func()) { d.catchRecovering(at, cause, d.freezeOnTheSpot) }},
		{"killed", func(d *drop, at []point, cause func()) {
			d.catchRecovering(at, cause, (*instance).kill)
			d.revive(d.victim)
		}},
	} {
		for _, step := range recoverySteps {
			all = append(all, fault{name: "recoverer-" + way.name + "-at-" + step.name, on: single, play: func(d *drop) {
				way.catch(d, step.points, func() { d.whileDemoted(func() {}) })
			}})
		}
		afterFlush := func(d *drop, at []point) {
			way.catch(d, at, func() {
				d.flush()
				d.putAtRisk(time.Now()) // which is no win at all, since the victim has none queued
			})
		}
		all = append(all,
			fault{name: "flush-and-recoverer-" + way.name, on: single, last: true, play: func(d *drop) {
				step := pick(d.dice, recoverySteps...)
				d.note("at " + step.name)
				afterFlush(d, step.points)
			}},
			fault{name: "flush-and-recoverer-" + way.name + "-reloading", on: single, last: true, play: func(d *drop) { afterFlush(d, reloading) }},
		)
	}
	return all
}

// catchRecovering has the victim recover the gate, by keeping the others from Redis
// until it is caught. Only they have wins queued, so no win may be lost even on hold.
func (d *drop) catchRecovering(at []point, cause func(), act func(*instance)) {
	defer d.operator.rest()()
	relist := d.divert(d.victim)
	d.queueWins(d.others...)
	d.strike()
	sprung := d.trap([]*instance{d.victim}, at, func(victim *instance) {
		for _, in := range d.others {
			assert.NoError(d.t, in.toRedis.Heal())
		}
		act(victim)
	})
	for _, in := range d.others {
		in.toRedis.Sever()
	}
	cause()
	relist()
	for _, in := range d.others {
		d.must(in.toStore.Heal())
	}
	sprung()
}
