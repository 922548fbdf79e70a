package rehearse

import (
	"fmt"
	"slices"

	"coupond/internal/client"
)

// userID scatters the users' IDs as real ones are, because ascending IDs would make
// every index in the store look cheaper than it is. An odd factor keeps them distinct.
func userID(user int64) string {
	return fmt.Sprintf("rehearsal-%016x", uint64(user)*0x9e3779b97f4a7c15)
}

// answers is what the users were told.
type answers struct {
	stock   int64
	byUser  []told
	winners int64
	// secondIssuances counts answers that showed a holder another serial, or a second win.
	secondIssuances int64
	soldOut         bool
}

// told is what one user was told.
type told struct {
	serial int64 // zero until an issuance is shown
	won    bool  // got a 200
	// unsure is set by an answer after which the user may hold an issuance unseen.
	unsure bool
}

// tookNothing lists the refusals which promise that no issuance was made.
var tookNothing = []string{"SOLD_OUT", "QUEUE_FULL", "RECOVERING", "UNAVAILABLE", "RATE_LIMITED", "NOT_STARTED", "ENDED", "PAUSED"}

func newAnswers(stock, users int64) *answers {
	return &answers{stock: stock, byUser: make([]told, users)}
}

// record takes the zero answer for a claim that got none.
func (a *answers) record(n int64, answer client.Answer) {
	if answer.Code == "SOLD_OUT" {
		a.soldOut = true
	}
	if slices.Contains(tookNothing, answer.Code) {
		return
	}
	user := &a.byUser[n]
	if answer.Issuance == nil || answer.Issuance.Serial == 0 {
		user.unsure = true
		return
	}
	serial, won := answer.Issuance.Serial, answer.Code == client.Issued
	switch {
	case user.serial == 0:
		user.serial = serial
		a.winners++
	case user.serial != serial || (won && user.won):
		a.secondIssuances++
	}
	user.won = user.won || won
}

func (a *answers) compare(rows []client.Issuance) faults {
	found := faults{}
	stored, serials := make(map[string]int64, len(rows)), make(map[int64]bool, len(rows))
	for _, row := range rows {
		stored[row.UserID], serials[row.Serial] = row.Serial, true
	}
	found.add(twice, a.secondIssuances+int64(len(rows)-len(stored)))
	found.add(sharedRow, int64(len(rows)-len(serials)))
	found.add(oversold, max(a.winners, int64(len(rows)))-a.stock)
	if a.soldOut {
		found.add(stranded, a.stock-int64(len(rows)))
	}
	for n, user := range a.byUser {
		if user.serial == 0 && !user.unsure {
			continue
		}
		id := userID(int64(n))
		serial, ok := stored[id]
		delete(stored, id)
		switch {
		case user.serial == 0: // unsure, so a row is as right as none
		case !ok:
			found.add(unstored, 1)
		case serial != user.serial:
			found.add(otherSerial, 1)
		}
	}
	found.add(unearned, int64(len(stored)))
	return found
}
