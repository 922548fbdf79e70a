package chaos

import "github.com/stretchr/testify/assert"

var (
	gateLocked  = point{script: "lock", carriedOut: true}
	epochRaised = point{sql: sqlSaveCoupon, carriedOut: true}
	reloading   = []point{gateLocked, {script: "clear", carriedOut: true}, {script: "load"}}
)

// recoverySteps are the places at which a recovering instance can be caught.
var recoverySteps = []struct {
	name   string
	points []point
	// needsLedger has the recovery set off by something milder than a flush.
	needsLedger bool
}{
	{name: "1-locking", points: []point{gateLocked}},
	{name: "2-raising-epoch", points: []point{gateLocked, epochRaised}},
	{name: "3-waiting", points: []point{gateLocked, epochRaised, {sql: sqlCommit, carriedOut: true}, {sql: sqlReadPeers}}},
	{name: "4-writing-ledger", points: []point{gateLocked, {script: "ledger", carriedOut: true}}, needsLedger: true},
	{name: "5-marking", points: []point{gateLocked, {sql: sqlReadLastWin, carriedOut: true}}},
	{name: "5-reloading", points: reloading},
	{name: "5-opening", points: []point{gateLocked, {script: "open"}}},
}

// recoveryFaults are those that strike a recovery in progress.
func recoveryFaults() []fault {
	all := []fault{{name: "flushed-again-during-reload", on: single, play: func(d *drop) {
		d.catchRecovering(reloading, d.flush, d.flusher())
	}}}
	for _, step := range recoverySteps {
		catch := func(d *drop, act func(*instance)) {
			cause := d.flush
			if step.needsLedger {
				cause = func() { d.deleteKey("state") }
			}
			d.catchRecovering(step.points, cause, act)
		}
		all = append(all,
			fault{name: "recoverer-paused-at-" + step.name, on: single, play: func(d *drop) { catch(d, freezeOnTheSpot) }},
			fault{name: "recoverer-killed-at-" + step.name, on: single, play: func(d *drop) {
				catch(d, (*instance).kill)
				d.revive(d.victim)
			}},
		)
	}
	return all
}

// catchRecovering has the victim recover the gate, by keeping the others from Redis
// until it is caught. Only they have wins queued: a win that Redis loses along with
// the one instance that knows of it is outside the promises.
func (d *drop) catchRecovering(at []point, cause func(), act func(*instance)) {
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
