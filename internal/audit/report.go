package audit

import "fmt"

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
	// OK is false if a promise is broken, and Problems then says how.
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

func (r *Report) addProblem(format string, args ...any) {
	switch {
	case len(r.Problems) < maxProblems:
		r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	case len(r.Problems) == maxProblems:
		r.Problems = append(r.Problems, "and more")
	}
}
