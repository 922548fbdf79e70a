package rehearse

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"coupond/internal/client"
	"coupond/internal/load"
)

// answers is what the users were told.
type answers struct {
	stock   int64
	users   load.Users
	told    []told // by user
	winners int64
	// changed counts answers that showed a holder another serial, or a second win.
	changed int64
	soldOut bool
}

type told struct {
	serial int64 // zero until an issuance is shown
	won    bool  // got a 200
	// unsure is set by an answer after which the user may hold an issuance unseen.
	unsure bool
}

// tookNothing are the refusals that promise so.
var tookNothing = []string{"SOLD_OUT", "QUEUE_FULL", "RECOVERING", "UNAVAILABLE", "RATE_LIMITED", "NOT_STARTED", "ENDED", "PAUSED"}

func newAnswers(stock int64, users load.Users) *answers {
	return &answers{stock: stock, users: users, told: make([]told, users.Count)}
}

func (a *answers) record(reply load.Reply) {
	user := &a.told[reply.Request%a.users.Count]
	if slices.Contains(tookNothing, reply.Outcome) {
		a.soldOut = a.soldOut || reply.Outcome == "SOLD_OUT"
		return
	}
	serial, won := reply.Serial(), reply.Outcome == load.OK
	switch {
	case serial == 0:
		user.unsure = true
		return
	case user.serial == 0:
		user.serial = serial
		a.winners++
	case user.serial != serial || (won && user.won):
		a.changed++
	}
	user.won = user.won || won
}

// A fault is one way in which answers and rows can disagree.
type fault string

const (
	// The first two also describe rows that are still on their way.
	unstored fault = "winners without a row"
	stranded fault = "units never stored, though the coupon sold out"

	oversold    fault = "issuances beyond the stock"
	twice       fault = "second issuances to one user"
	otherSerial fault = "rows with another serial than was shown"
	sharedRow   fault = "rows that share a serial"
	unearned    fault = "rows of users who did not win"
)

// faults counts the faults that were found.
type faults map[fault]int64

func (f faults) add(kind fault, count int64) {
	if count > 0 {
		f[kind] += count
	}
}

func (a *answers) compare(rows []client.Issuance) faults {
	found := faults{}
	stored, serials := make(map[string]int64, len(rows)), make(map[int64]bool, len(rows))
	for _, row := range rows {
		stored[row.UserID], serials[row.Serial] = row.Serial, true
	}
	found.add(twice, a.changed+int64(len(rows)-len(stored)))
	found.add(sharedRow, int64(len(rows)-len(serials)))
	found.add(oversold, max(a.winners, int64(len(rows)))-a.stock)
	if a.soldOut {
		found.add(stranded, a.stock-int64(len(rows)))
	}
	for n, user := range a.told {
		if user.serial == 0 && !user.unsure {
			continue
		}
		id := a.users.ID(int64(n))
		serial, ok := stored[id]
		delete(stored, id)
		switch {
		case user.serial == 0:
		case !ok:
			found.add(unstored, 1)
		case serial != user.serial:
			found.add(otherSerial, 1)
		}
	}
	found.add(unearned, int64(len(stored)))
	return found
}

// mayHeal reports whether there are faults, and more rows could end them all.
func (f faults) mayHeal() bool {
	for kind := range f {
		if kind != unstored && kind != stranded {
			return false
		}
	}
	return len(f) > 0
}

func (f faults) err() error {
	if len(f) == 0 {
		return nil
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, fmt.Sprintf("%s: %d", kind, f[kind]))
	}
	return fmt.Errorf("%w (%s)", ErrMismatch, strings.Join(parts, "; "))
}
