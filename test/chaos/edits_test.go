package chaos

import (
	"fmt"
	"slices"
	"time"

	"coupond/internal/client"
)

// leftAfterLowering is half of the smallest stock.
const leftAfterLowering = 200

var (
	// beforeCommit is in an edit's transaction. A lowering holds the gate's lock by then.
	beforeCommit = []point{{sql: sqlRecordEdit}}
	// afterStore is after the store has committed an edit, and before the gate knows.
	afterStore = []point{{sql: sqlRecordEdit}, {script: "apply"}}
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
			d.setTotal(d.others[0], total)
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
		d.interrupt(justLocked, freezeOnTheSpot, d.lower)
	}},
	{name: "editor-paused-while-lowering", on: everyTopology, last: true, play: func(d *drop) {
		d.interrupt(beforeCommit, freezeOnTheSpot, d.lower)
	}},
	{name: "editor-killed-while-raising", on: single, last: true, play: func(d *drop) {
		d.killEditor(afterStore, func() { d.setTotal(d.victim, d.total()+d.stock) })
	}},
	{name: "archived-with-wins-queued", on: everyTopology, last: true, play: func(d *drop) {
		d.queueWins(d.fleet...)
		d.strike()
		d.reconnect(d.others...)
		heal := time.AfterFunc(straggle, func() { _ = d.victim.toStore.Heal() }) // only a severed proxy can fail to
		defer heal.Stop()
		d.archive()
		d.reconnect(d.victim)
	}},
	{name: "flushed-while-archiving", on: everyTopology, last: true, play: func(d *drop) {
		d.interrupt(beforeCommit, d.flusher(), d.tryArchive)
		d.archive()
	}},
	{name: "editor-killed-while-archiving", on: single, last: true, play: func(d *drop) {
		d.killEditor(afterStore, d.tryArchive)
		d.archive()
	}},
}

// interrupt acts at a point in an edit that the victim makes.
func (d *drop) interrupt(at []point, act func(*instance), edit func()) {
	d.strike()
	sprung := d.trap([]*instance{d.victim}, at, act)
	edit()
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

// total returns the highest total that may be in force.
func (d *drop) total() int64 { return slices.Max(d.history.totalsAt(time.Now())) }

// setTotal makes one try at an edit, and reports whether it is known to have worked.
func (d *drop) setTotal(via *instance, total int64) bool {
	began := time.Now()
	_, err := via.api.Patch(d.ctx(), d.coupon, client.Edit{TotalQuantity: &total})
	d.history.Edits = append(d.history.Edits, Edit{Span{began, time.Now()}, total, codeOf(err)})
	d.note(fmt.Sprintf("total to %d: %s", total, codeOf(err)))
	return err == nil
}

func (d *drop) lower() { d.setTotal(d.victim, d.gateCount()+leftAfterLowering) }

// restock tops the coupon up if it runs low, and waits until users are winning.
func (d *drop) restock() {
	d.awaitFromEach("a true answer", time.Now(), Answer.isTrue)
	if total := d.gateCount() + d.stock; total > d.total() {
		d.await("a top-up", func() bool { return d.setTotal(d.victim, total) })
	}
	d.awaitWins()
}

func (d *drop) pauseBriefly() {
	setPaused := func(via *instance, to bool) {
		d.await("a pause or its end", func() bool {
			_, err := via.api.Patch(d.ctx(), d.coupon, client.Edit{Paused: &to})
			return err == nil
		})
	}
	setPaused(d.victim, true)
	began := time.Now()
	d.awaitFromEach(paused, began, func(a Answer) bool { return a.Code == paused })
	d.history.Closures = append(d.history.Closures, Span{began, time.Now()})
	setPaused(d.others[0], false)
}

func (d *drop) tryArchive() {
	_, err := d.victim.api.Archive(d.ctx(), d.coupon)
	d.note("archive: " + codeOf(err))
}

// archive asks until it is told that the coupon is archived.
func (d *drop) archive() {
	d.await("the archiving", func() bool {
		_, err := d.others[0].api.Archive(d.ctx(), d.coupon)
		return err == nil
	})
	now := time.Now()
	d.history.Archived, d.history.Closures = true, append(d.history.Closures, Span{now, now.AddDate(1, 0, 0)})
}
