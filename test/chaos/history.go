// Package chaos is the evidence for coupond's promises. Its tests run real
// instances and servers under load through seeded schedules of faults, and keep a
// [History] of all that clients were told. [Check] then judges that history against
// the store's rows, and asks neither Redis nor coupond for an opinion.
//
//	make chaos SCHEDULES=200 SEED=1
//	go test ./test/chaos -run TestEachFault/redis-flushed -v -args -every
//
// TestSchedules also takes -workers and -budget, after -args. A seed fixes the
// set-up and the faults, though not the timing of the processes.
package chaos

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// The codes of final answers.
const (
	issued           = "ISSUED"
	alreadyIssued    = "ALREADY_ISSUED"
	soldOut          = "SOLD_OUT"
	paused           = "PAUSED"
	ended            = "ENDED"
	revoked          = "REVOKED"
	notIssued        = "NOT_ISSUED"
	couponNotFound   = "COUPON_NOT_FOUND"
	alreadyRedeemed  = "ALREADY_REDEEMED"
	orderReleased    = "ORDER_RELEASED"
	totalBelowIssued = "TOTAL_BELOW_ISSUED"
	keyTaken         = "KEY_TAKEN"
	// done is the code of a request, other than a claim, that succeeded.
	done = "OK"
	// problemsFound is the code of an audit that compared an open gate, and was not ok.
	problemsFound = "problems found"
	// onlyParked is the code of one whose only problem is that the coupon has dead letters.
	onlyParked = "only dead letters"
)

// The codes that tell a client to try again.
const (
	queueFull      = "QUEUE_FULL"
	recovering     = "RECOVERING"
	unavailable    = "UNAVAILABLE"
	outcomeUnknown = "OUTCOME_UNKNOWN"
	// noAnswer is the code of a request that got none.
	noAnswer = "no answer"
)

// The statuses of a holding. No coupon here expires.
const (
	statusIssued   = "issued"
	statusRedeemed = "redeemed"
	statusRevoked  = "revoked"
)

func unknown(code string) bool { return code == outcomeUnknown || code == noAnswer }

func isRetry(code string) bool {
	return unknown(code) || code == queueFull || code == recovering || code == unavailable
}

func mayHaveWorked(code string) bool { return code == issued || code == done || unknown(code) }

// Op is a kind of request.
type Op string

// The requests whose answers are checked, beside edits.
const (
	Claim   Op = "claim"
	LookUp  Op = "look-up" // of one item in a wallet
	Wallet  Op = "wallet"
	Redeem  Op = "redeem"
	Release Op = "release"
	Revoke  Op = "revoke"
	Read    Op = "read" // of a coupon
	List    Op = "list" // of a coupon's issuances
	Audit   Op = "audit"
)

// Request is what a client asked. A batch counts as one claim for each of its users.
type Request struct {
	Op Op
	// A request names its coupon by ID or by key, and a wallet names none.
	Coupon int64
	Key    string
	User   string
	// InPerson says that the user asked with a token, and so cannot see a hidden coupon.
	InPerson bool
	Order    string
}

// Issuance is one that was shown, or that has a row.
type Issuance struct {
	Coupon int64
	User   string
	Serial int64
	// IssuedAt is in Unix milliseconds.
	IssuedAt int64
}

// Holding is an issuance with its status, which a claim's answer leaves empty.
type Holding struct {
	Issuance
	Status, Order string
}

// Terms are those of one coupon at one moment.
type Terms struct {
	Coupon, Total            int64
	Key                      string
	Paused, Hidden, Archived bool
}

// Span is the time from a request to its answer.
type Span struct{ Began, Ended time.Time }

func (s Span) took() time.Duration { return s.Ended.Sub(s.Began) }

// String gives the time in the form of the instances' logs.
func (s Span) String() string {
	return fmt.Sprintf("asked at %s, in %s", s.Began.Format("15:04:05.000"), s.took().Round(time.Millisecond))
}

// Answer is what a client was told once.
type Answer struct {
	Request
	Span
	Code string
	// Cause says why no answer came, or what an audit found.
	Cause error
	// An answer contains at most one of these.
	Shown *Holding
	Items []Holding
	Terms *Terms
	// Instance is who was asked, and Running whether it was neither killed, frozen
	// nor stopped at any time during the request.
	Instance int
	Running  bool
}

// denies reports whether the answer says that the user holds nothing. A holder's claim
// gets its issuance before any of these refusals.
func (a Answer) denies() bool {
	return a.Code == soldOut || a.Code == paused || a.Code == ended || a.Code == notIssued
}

// isTrue reports whether a claim was decided, so that its user need not ask again.
func (a Answer) isTrue() bool {
	return a.Op == Claim && (a.Shown != nil || a.Code == revoked || a.denies())
}

func (a Answer) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "[%s of %s", a.Op, a.ref())
	if a.User != "" {
		fmt.Fprint(&out, " for ", a.User)
	}
	if a.InPerson {
		fmt.Fprint(&out, " in person")
	}
	if a.Order != "" {
		fmt.Fprint(&out, " with ", a.Order)
	}
	fmt.Fprint(&out, ": ", a.Code)
	switch {
	case a.Cause != nil:
		fmt.Fprintf(&out, " (%v)", a.Cause)
	case a.Shown != nil:
		fmt.Fprint(&out, strings.TrimRight(fmt.Sprintf(" %d#%d %s %s", a.Shown.Coupon, a.Shown.Serial, a.Shown.Status, a.Shown.Order), " "))
	case a.Terms != nil:
		fmt.Fprintf(&out, " %+v", *a.Terms)
	}
	fmt.Fprintf(&out, " from instance %d, %v]", a.Instance, a.Span)
	return out.String()
}

// ref returns the coupon as a path names it.
func (r Request) ref() string {
	if r.Key != "" {
		return r.Key
	}
	return fmt.Sprint(r.Coupon)
}

// Change is the terms that an edit sets. The others are nil.
type Change struct {
	Total                    *int64  `json:",omitempty"`
	Key                      *string `json:",omitempty"`
	Paused, Hidden, Archived *bool   `json:",omitempty"`
}

func (c Change) String() string {
	text, _ := json.Marshal(c) // numbers, text and booleans do not fail
	return string(text)
}

// Edit is an operator's request to change a coupon.
type Edit struct {
	Coupon int64
	Change
	Span
	Code string
}

func (e Edit) String() string {
	return fmt.Sprintf("[edit of %d to %v: %s, %v]", e.Coupon, e.Change, e.Code, e.Span)
}

// History is all that the clients of one deployment saw. It ends after every user who
// was left in doubt has asked again, and new users have asked for what was left.
type History struct {
	// Created has each coupon's first terms.
	Created []Terms
	// Edits are in order, and those of one term of one coupon do not overlap.
	Edits   []Edit
	Answers []Answer
	// AtRisk is set if two faults struck at once, which permits a hold. It starts at a
	// moment whose earlier wins all had their rows, and ends once Redis has lost its data.
	AtRisk *Span
	// HeldAt is when every instance had been seen to report a hold, if ever.
	HeldAt time.Time
}

// Store is what the database holds once the ledgers have drained.
type Store struct {
	Coupons []StoredCoupon
	Rows    []Holding
	// Parked has the IDs of the coupons that have dead letters.
	Parked []int64
	// Hold is the reason for the hold, or "" if none stands.
	Hold string
}

// StoredCoupon is a coupon's row.
type StoredCoupon struct {
	Terms
	Counter int64
}
