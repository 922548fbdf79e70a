package issuance

// Hold is the state of a deployment that may have lost wins. It sells nothing until
// an operator lifts the hold. The zero value is no hold.
type Hold struct {
	// ID is random, so that lifting one hold cannot lift a later one.
	ID     Text    `db:"hold_id"`
	Reason Text    `db:"hold_reason"`
	Since  Instant `db:"held_at"`
}

// Stands reports whether there is a hold.
func (h Hold) Stands() bool { return h.ID != "" }
