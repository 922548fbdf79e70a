package rehearse

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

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

// onlyMissingRows reports whether there are faults, and more rows could end them all.
func (f faults) onlyMissingRows() bool {
	for kind := range f {
		if kind != unstored && kind != stranded {
			return false
		}
	}
	return len(f) > 0
}

func (f faults) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, fmt.Sprintf("%s: %d", kind, f[kind]))
	}
	return strings.Join(parts, "; ")
}
