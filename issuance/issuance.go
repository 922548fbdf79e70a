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
// first serial, and travels and commits whole.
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
	// Excerpt marks one holder copied out of the gate. Storing it says nothing of
	// the ledger entry that it came in.
	Excerpt bool
	// Fence, if set, is the highest epoch of the coupon under which the entry may
	// be stored. It guards what was read back from Redis: after a later recovery
	// that Redis may be a deposed primary, whose serials now belong to others.
	Fence int64
}

// Issuance returns the entry's i-th issuance.
func (e *Entry) Issuance(i int) Issuance {
	return Issuance{
		CouponID: e.CouponID, UserID: e.Users[i], Serial: e.FirstSerial + int64(i),
		IssuedAt: e.IssuedAt, ExpiresAt: e.ExpiresAt,
	}
}

// LastSerial returns the serial of the entry's last user.
func (e *Entry) LastSerial() int64 { return e.FirstSerial + int64(len(e.Users)) - 1 }

// Excerpt returns a fenced entry for one holder that was read from the gate of
// the given epoch.
func Excerpt(c *Coupon, epoch int64, held Issuance) *Entry {
	return &Entry{
		CouponID: c.ID, CouponUID: c.UID, Epoch: epoch, FirstSerial: held.Serial,
		IssuedAt: held.IssuedAt, ExpiresAt: held.ExpiresAt, Users: []string{held.UserID},
		Excerpt: true, Fence: epoch,
	}
}

// WriteResult is what became of an entry that was given to the store.
type WriteResult uint8

// The results of an entry.
const (
	// Stored means that every issuance has its row, now or from before.
	Stored WriteResult = iota
	// Parked means that at least one issuance is a dead letter. The rest have rows.
	Parked
	// Fenced means that a later recovery has taken over, and nothing was written.
	Fenced
)
