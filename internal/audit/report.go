package audit

import (
	"fmt"
	"slices"
)

// maxProblems is how many problems a report spells out.
const maxProblems = 20

// The values of [Report.Gate].
const (
	GateOpen       = "open"
	GateRecovering = "recovering"
	GateFreed      = "freed"
)

// Report is the result of auditing one coupon.
type Report struct {
	CouponID int64 `json:"coupon_id"`
	// OK is false if a promise is broken or could not be checked, and Problems then says why.
	OK    bool  `json:"ok"`
	Total int64 `json:"total_quantity"`
	// Gate is "open", "recovering" or "freed". Only an open gate is compared.
	Gate string `json:"gate"`
	// Holders counts the gate's duplicate set, and Rows the store's issuances.
	Holders int64 `json:"holders"`
	Rows    int64 `json:"rows"`
	// Pending counts issuances that are in the ledger and have no row yet.
	Pending int64 `json:"pending"`
	// Parked counts the coupon's dead letters.
	Parked   int64    `json:"parked"`
	Problems []string `json:"problems"`
}

// notCompared is the problem of a gate that was closed.
const notCompared = "the gate is being recovered, so it was not compared with the store; audit again once it is open"

// Broken reports whether the audit found a problem, other than that it could not look.
func (r Report) Broken() bool {
	return slices.ContainsFunc(r.Problems, func(problem string) bool { return problem != notCompared })
}

func (r *Report) addProblem(format string, args ...any) {
	switch {
	case len(r.Problems) < maxProblems:
		r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	case len(r.Problems) == maxProblems:
		r.Problems = append(r.Problems, "and more")
	}
}
