package issuance

import "slices"

func (v *Verdict) won() int {
	if v.Winners == nil {
		return 0
	}
	return len(v.Winners.Users)
}

// ShowsPending reports whether the answers show an issuance that the store may lack.
func (v *Verdict) ShowsPending() bool {
	return v.Winners != nil || slices.ContainsFunc(v.Held, func(h Held) bool { return h.Pending })
}

// outcomes spells the verdict out for each of its claims. Unless they are safe,
// issuances that the store may lack are not shown.
func (v *Verdict) outcomes(claims int, safe bool) []Outcome {
	refusal := Outcome{Code: v.Refusal}
	if v.Refusal == NotStarted {
		refusal.OpensIn = v.StartsAt.Sub(v.Now)
	}
	outcomes := make([]Outcome, claims)
	held, won := v.Held, 0
	for i := range outcomes {
		pending := false
		switch {
		case len(held) > 0 && held[0].Index == i:
			outcomes[i], pending = Outcome{Code: AlreadyIssued, Issuance: held[0].Issuance}, held[0].Pending
			held = held[1:]
		case won < v.won():
			outcomes[i], pending = Outcome{Code: Issued, Issuance: v.Winners.Issuance(won)}, true
			won++
		default:
			outcomes[i] = refusal
		}
		if pending && !safe {
			outcomes[i] = Outcome{Code: OutcomeUnknown}
		}
	}
	return outcomes
}
