package api

import (
	"slices"

	"coupond/issuance"
)

// Statuses returns each code's status.
func Statuses() map[issuance.Code]int {
	statuses := map[issuance.Code]int{}
	for code, p := range problems {
		statuses[code] = p.status
	}
	return statuses
}

// CSVColumns returns the export's header row.
func CSVColumns() []string { return slices.Clone(csvColumns) }
