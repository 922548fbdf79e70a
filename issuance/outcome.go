package issuance

import (
	"slices"
	"time"
)

// Outcome is the answer to one claim.
type Outcome struct {
	Code Code
	// Issuance is set for [Issued] and [AlreadyIssued]. Pending says that the store
	// may not have it yet.
	Issuance Issuance
	Pending  bool
	// OpensIn is set for [NotStarted].
	OpensIn time.Duration
}

func isPending(o Outcome) bool { return o.Pending }

// fill makes every outcome the same refusal, and returns them.
func fill(outcomes []Outcome, refusal Code) []Outcome {
	for i := range outcomes {
		outcomes[i] = Outcome{Code: refusal}
	}
	return outcomes
}

func replaceCodes(outcomes []Outcome, to Code, from ...Code) {
	for i := range outcomes {
		if slices.Contains(from, outcomes[i].Code) {
			outcomes[i].Code = to
		}
	}
}

// hidePending withholds the issuances that could still be lost. Their users ask again.
func hidePending(outcomes []Outcome) {
	for i := range outcomes {
		if outcomes[i].Pending {
			outcomes[i] = Outcome{Code: OutcomeUnknown}
		}
	}
}
