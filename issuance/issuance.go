package issuance

// Issuance is a claim that won.
type Issuance struct {
	CouponID  int64   `json:"coupon_id" db:"coupon_id"`
	UserID    string  `json:"user_id" db:"user_id"`
	Serial    int64   `json:"serial" db:"serial"`
	IssuedAt  Instant `json:"issued_at" db:"issued_at"`
	ExpiresAt Instant `json:"expires_at" db:"expires_at"`
}

// Entry is the winners of one gate call. It is named by its coupon, epoch and
// first serial, and is queued and committed whole.
type Entry struct {
	CouponID    int64
	CouponUID   string
	Epoch       int64
	FirstSerial int64
	IssuedAt    Instant
	ExpiresAt   Instant
	// Users hold the serials from FirstSerial on, in order.
	Users []string
	// Awaited asks the queue not to hold the entry back: an answer waits for its rows.
	Awaited bool
	// Fence is set on an entry that was read back from Redis. The store takes it only
	// while the coupon's epoch is no higher: after a later recovery, that Redis may be
	// a deposed primary, whose serials now belong to other users.
	Fence int64
}

// Issuance returns the entry's i-th issuance.
func (e *Entry) Issuance(i int) Issuance {
	return Issuance{
		CouponID: e.CouponID, UserID: e.Users[i], Serial: e.FirstSerial + int64(i),
		IssuedAt: e.IssuedAt, ExpiresAt: e.ExpiresAt,
	}
}

// Size returns how many issuances the entry has.
func (e *Entry) Size() int { return len(e.Users) }

// LastSerial returns the serial of the entry's last user.
func (e *Entry) LastSerial() int64 { return e.FirstSerial + int64(len(e.Users)) - 1 }

// Add gives a user the entry's next serial, and returns the issuance.
func (e *Entry) Add(user string) Issuance {
	e.Users = append(e.Users, user)
	return e.Issuance(len(e.Users) - 1)
}

// EntryOf returns an entry for one issuance, which a gate made in the given epoch.
func EntryOf(one Issuance, couponUID string, epoch int64) *Entry {
	return &Entry{
		CouponID: one.CouponID, CouponUID: couponUID, Epoch: epoch, FirstSerial: one.Serial,
		IssuedAt: one.IssuedAt, ExpiresAt: one.ExpiresAt, Users: []string{one.UserID},
	}
}

// WriteResult is what became of an entry that was given to the store.
type WriteResult uint8

// The results of a write, from best to worst.
const (
	// Stored means that every issuance has its row, now or from before.
	Stored WriteResult = iota
	// Parked means that at least one issuance is a dead letter. The rest have rows.
	Parked
	// Fenced means that a later recovery has taken over, and nothing was written.
	Fenced
)
