package chaos

import (
	"fmt"
	"sync/atomic"
	"time"
)

// leftAfterLowering is half of the smallest stock.
const leftAfterLowering = 100

var archiving = Change{Archived: new(true)}

var (
	// beforeCommit is in an edit's transaction. A lowering holds the gate's lock by then.
	beforeCommit = []point{couponSaved}
	// afterStore is after the store has committed an edit, and before the gate knows.
	afterStore = []point{couponSaved, {script: "apply"}}
	// justLocked is before a lowering has written the ledger's tail, and beforeUnlock
	// after it has committed.
	justLocked   = []point{{script: "lock_for_change", carriedOut: true}}
	beforeUnlock = []point{{script: "unlock"}}
)

// editFaults are the faults that strike an edit in progress.
var editFaults = []fault{
	{name: "lowered-after-flush", on: everyTopology, last: true, play: func(d *drop) {
		total := d.gateCount() + leftAfterLowering
		d.amidQueuedWins(func() {
			d.flush()
			d.reconnect(d.others...)
			d.tryEdit(d.others[0], Change{Total: &total})
		})
	}},
	{name: "flushed-while-lowering", on: everyTopology, last: true, play: func(d *drop) {
		d.interrupt(beforeCommit, d.flusher(), d.lower)
	}},
	{name: "editor-killed-while-lowering", on: everyTopology, last: true, play: func(d *drop) {
		d.killEditor(beforeCommit, d.lower)
	}},
	{name: "flushed-once-locked", on: single, last: true, play: func(d *drop) {
		d.interrupt(justLocked, d.flusher(), d.lower)
	}},
	{name: "editor-killed-once-locked", on: single, last: true, play: func(d *drop) {
		d.killEditor(justLocked, d.lower)
	}},
	{name: "editor-killed-before-unlocking", on: single, last: true, play: func(d *drop) {
		d.killEditor(beforeUnlock, d.lower)
	}},
	{name: "editor-paused-once-locked", on: single, last: true, play: func(d *drop) {
		d.interrupt(justLocked, d.freezeOnTheSpot, d.lower)
	}},
	{name: "editor-paused-while-lowering", on: everyTopology, last: true, play: func(d *drop) {
		d.interrupt(beforeCommit, d.freezeOnTheSpot, d.lower)
	}},
	{name: "editor-killed-while-raising", on: single, last: true, play: func(d *drop) {
		d.killEditor(afterStore, func() { d.tryEdit(d.victim, Change{Total: new(d.total(d.main) + d.stock)}) })
	}},
	{name: "revoker-killed-before-unlocking", on: single, last: true, play: func(d *drop) {
		d.killEditor(beforeUnlock, d.tryRevoke)
	}},
	{name: "flushed-while-revoking", on: single, last: true, play: func(d *drop) {
		d.interrupt(justLocked, d.flusher(), d.tryRevoke)
	}},
	{name: "archived-with-wins-queued", on: everyTopology, last: true, play: func(d *drop) {
		d.queueWins(d.fleet...)
		d.strike()
		d.reconnect(d.others...)
		heal := time.AfterFunc(straggle, func() { _ = d.victim.toStore.Heal() }) // only a severed proxy can fail to
		defer heal.Stop()
		d.change(d.main, archiving)
		d.reconnect(d.victim)
	}},
	{name: "flushed-while-archiving", on: everyTopology, last: true, play: func(d *drop) {
		d.interrupt(beforeCommit, d.flusher(), d.tryArchive)
		d.change(d.main, archiving)
	}},
	{name: "editor-killed-while-archiving", on: single, last: true, play: func(d *drop) {
		d.killEditor(afterStore, d.tryArchive)
		d.change(d.main, archiving)
	}},
}

// interrupt acts at a point in an edit that the victim makes.
func (d *drop) interrupt(at []point, act func(*instance), edit func()) {
	defer d.operator.rest()()
	d.strike()
	var reached atomic.Bool
	sprung := d.trap([]*instance{d.victim}, at, func(in *instance) {
		reached.Store(true)
		act(in)
	})
	// On a busy machine an edit may be refused before it gets that far.
	d.await("an edit to reach the trap", func() bool {
		edit()
		return reached.Load()
	})
	sprung()
}

// killEditor also loses the request that the editor was sending.
func (d *drop) killEditor(at []point, edit func()) {
	d.interrupt(at, func(in *instance) {
		in.kill()
		in.toStore.Sever()
		if in.toRedis != nil {
			in.toRedis.Sever()
		}
	}, edit)
	d.reconnect(d.victim)
	d.revive(d.victim)
}

// tryEdit makes one try at an edit of the main coupon.
func (d *drop) tryEdit(via *instance, change Change) {
	code := d.edit(via, d.main, change)
	d.note(fmt.Sprintf("%v: %s", change, code))
}

// change repeats an edit until its answer is final.
func (d *drop) change(c *coupon, change Change) {
	d.await(fmt.Sprint("an answer to the edit ", change), func() bool { return !isRetry(d.edit(pick(d.dice, d.fleet...), c, change)) })
}

func (d *drop) lower() { d.tryEdit(d.victim, Change{Total: new(d.gateCount() + leftAfterLowering)}) }

func (d *drop) tryArchive() { d.tryEdit(d.victim, archiving) }

// tryRevoke takes a win that is likely to be pending.
func (d *drop) tryRevoke() {
	for _, a := range d.insist(d.main, d.newUsers(1)) {
		d.add(d.victim.ask(Request{Op: Revoke, Coupon: d.main.id, User: a.User}))
	}
}

// restock tops the main coupon up if it runs low, and waits until users are winning.
func (d *drop) restock() {
	d.awaitFromEach("a true answer", time.Now(), Answer.isTrue)
	d.ration.Store(d.stock / 3)
	if total := d.gateCount() + d.stock; total > d.total(d.main) {
		d.change(d.main, Change{Total: &total})
	}
	d.awaitWins()
}

func (d *drop) pauseBriefly() {
	d.change(d.main, Change{Paused: new(true)})
	d.awaitFromEach(paused, time.Now(), func(a Answer) bool { return a.Code == paused })
	d.change(d.main, Change{Paused: new(false)})
}
