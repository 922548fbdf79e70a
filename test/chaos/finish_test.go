package chaos

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"coupond/internal/client"
)

const (
	// strandedAfter is how long users go on asking for stock that the store still has.
	strandedAfter = 20 * time.Second
	// How many users ask together at the end: new ones, and those who asked before.
	newAtOnce, oldAtOnce = 64, 1000
	// leftAtTheEnd is the stock with which a side coupon is left to sell out.
	leftAtTheEnd = 8
)

// finish lets users ask until the stock is gone and nobody is in doubt, and checks.
func (d *drop) finish() Breaches {
	// Once every gate is open again, any loss has come to light.
	for _, c := range d.coupons() {
		d.insist(c, d.newUsers(1))
	}
	d.noteHold()
	d.drain()
	for _, side := range []*coupon{d.scarce, d.bulk} {
		d.change(side, Change{Paused: new(false)})
		// This may lower the total, and never raises it: a top-up could hide an oversell.
		d.change(side, Change{Total: new(min(d.stored(side).Total, d.stored(side).Counter+leftAtTheEnd))})
	}
	for _, c := range d.coupons() {
		d.sellOut(c)
		for users := range slices.Chunk(d.askersOf(c), oldAtOnce) {
			d.insist(c, users)
		}
	}
	d.drain()
	for _, c := range d.coupons() {
		d.await("an audit", func() bool {
			a := pick(d.dice, d.fleet...).ask(Request{Op: Audit, Coupon: c.id})
			d.add(a)
			return !isRetry(a.Code)
		})
	}
	d.note("finished")
	return Check(d.history, d.readStore())
}

func (d *drop) sellOut(c *coupon) {
	for giveUpAt := time.Now().Add(strandedAfter); ; time.Sleep(10 * pollEvery) {
		for !slices.ContainsFunc(d.insist(c, d.newUsers(newAtOnce)), Answer.denies) && d.shown(c) <= 2*d.total(c) {
			giveUpAt = time.Now().Add(strandedAfter)
		}
		d.drain()
		if stored := d.stored(c); stored.Archived || stored.Counter >= stored.Total || d.holdReason() != "" || time.Now().After(giveUpAt) {
			return
		}
	}
}

// noteHold waits, if there is a hold, until every instance reports it.
func (d *drop) noteHold() {
	if d.holdReason() == "" {
		return
	}
	for _, in := range d.fleet {
		d.await("/readyz to show the hold", func() bool {
			response, err := in.api.Do(d.ctx(), client.Request{Method: http.MethodGet, Path: "/readyz"})
			d.must(err)
			defer response.Body.Close()
			var readiness struct{ Hold string }
			d.must(json.NewDecoder(response.Body).Decode(&readiness))
			return readiness.Hold != ""
		})
	}
	d.history.HeldAt = time.Now()
	d.note("on hold: " + d.holdReason())
}
