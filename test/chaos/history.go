// Package chaos is the evidence for coupond's promises. Its tests run real
// instances and servers under load through seeded schedules of faults, and keep a
// [History] of all that clients were told. [Check] then judges that history against
// the store's rows, and asks neither Redis nor coupond for an opinion.
//
//	make chaos SCHEDULES=200 SEED=1
//	go test ./test/chaos -run TestEachFault/redis-flushed -v
//
// TestSchedules also takes -workers and -budget, after -args. A seed fixes the
// set-up and the faults, though not the timing of the processes.
package chaos

import "time"

// The codes that the checker tells apart. Any other is a plain refusal.
const (
	issued         = "ISSUED"
	alreadyIssued  = "ALREADY_ISSUED"
	outcomeUnknown = "OUTCOME_UNKNOWN"
	soldOut        = "SOLD_OUT"
	paused         = "PAUSED"
	ended          = "ENDED"
	queueFull      = "QUEUE_FULL"
	notIssued      = "NOT_ISSUED"
	// noAnswer is the code of a request that got none.
	noAnswer = "no answer"
	// done is the code of a look-up or an edit that succeeded.
	done = "OK"
)

// Issuance is one that was shown, or a row.
type Issuance struct {
	User   string
	Serial int64
	// IssuedAt is in Unix milliseconds.
	IssuedAt int64
}

// Span is the time from a request to its answer.
type Span struct{ Began, Ended time.Time }

func (s Span) took() time.Duration { return s.Ended.Sub(s.Began) }

// Answer is what one user was told once.
type Answer struct {
	Span
	User string
	Code string
	// Cause says why no answer came.
	Cause error
	// Shown is the issuance that the answer contained, if any.
	Shown *Issuance
	// Lookup is true for a look in the wallet, and false for a claim.
	Lookup bool
	// Instance is who was asked, and Running whether it was neither killed, frozen
	// nor stopped at any time during the request.
	Instance int
	Running  bool
}

func (a Answer) mayHaveWon() bool { return !a.Lookup && (a.Code == issued || unknown(a.Code)) }

// denies reports whether the answer says that the user holds nothing.
func (a Answer) denies() bool {
	return refusesForGood(a.Code) || a.Code == queueFull || a.Code == notIssued
}

// isTrue reports whether a claim was decided, so that its user need not ask again.
func (a Answer) isTrue() bool { return !a.Lookup && (a.Shown != nil || refusesForGood(a.Code)) }

func unknown(code string) bool { return code == outcomeUnknown || code == noAnswer }

func refusesForGood(code string) bool { return code == soldOut || code == paused || code == ended }

// Edit is an operator's request to set the total.
type Edit struct {
	Span
	Total int64
	Code  string
}

// History is all that the clients of one coupon saw. It ends after every user who
// was left in doubt has asked again, and new users have asked for what was left.
type History struct {
	// Edits are in order and do not overlap. The first is the coupon's creation.
	Edits   []Edit
	Answers []Answer
	// Closures run from the answer to a pause or an archiving, to the request that
	// resumed the coupon or to the end.
	Closures []Span
	Archived bool
}

// totalsAt returns the totals that may be in force at a moment: that of the last
// edit that had succeeded, and those of later ones that may have.
func (h *History) totalsAt(moment time.Time) (totals []int64) {
	for _, e := range h.Edits {
		switch {
		case e.Began.After(moment):
		case e.Code == done && !e.Ended.After(moment):
			totals = []int64{e.Total}
		case e.Code == done || unknown(e.Code):
			totals = append(totals, e.Total)
		}
	}
	return totals
}

// Store is what the database holds of the coupon once the ledger has drained.
type Store struct {
	Total, Counter int64
	Rows           []Issuance
}
