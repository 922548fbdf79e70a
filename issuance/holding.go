package issuance

// Status is where an issuance stands in its life.
type Status string

// The statuses of an issuance. StatusExpired follows from the clock, and is
// never stored.
const (
	StatusIssued   Status = "issued"
	StatusRedeemed Status = "redeemed"
	StatusExpired  Status = "expired"
	StatusRevoked  Status = "revoked"
)

// Holding is an issuance with its status: a row of the issuances table.
type Holding struct {
	Issuance
	Status     Status  `json:"status" db:"status"`
	OrderID    Text    `json:"order_id" db:"order_id"`
	RedeemedAt Instant `json:"redeemed_at" db:"redeemed_at"`
}

// AsOf returns h with the status expired, if it has expired unused by now.
func (h Holding) AsOf(now Instant) Holding {
	if h.Status == StatusIssued && h.ExpiresAt.Reached(now) {
		h.Status = StatusExpired
	}
	return h
}

// Redeem spends h on an order. Released says that the order was released before.
func (h Holding) Redeem(order string, released bool, now Instant) (Holding, error) {
	switch status := h.AsOf(now).Status; {
	case released:
		return h, Refuse(OrderReleased, "this order was released; a new payment attempt needs a new order_id")
	case status == StatusRedeemed && h.OrderID == Text(order):
		return h, nil
	case status == StatusRedeemed:
		return h, Refuse(AlreadyRedeemed, "another order has redeemed this issuance")
	case status == StatusExpired:
		return h, Refuse(Expired, "this issuance expired at "+h.ExpiresAt.String())
	case status == StatusRevoked:
		return h, Refuse(Revoked, "this issuance was revoked")
	}
	h.Status, h.OrderID, h.RedeemedAt = StatusRedeemed, Text(order), now
	return h, nil
}

// Release gives h back to its user if the order has redeemed it.
func (h Holding) Release(order string) Holding {
	if h.Status == StatusRedeemed && h.OrderID == Text(order) {
		h.Status, h.OrderID, h.RedeemedAt = StatusIssued, "", 0
	}
	return h
}

// Revoke takes h from its user. It does not go back into the stock.
func (h Holding) Revoke() (Holding, error) {
	if h.Status == StatusRedeemed {
		return h, Refuse(AlreadyRedeemed, "this issuance is redeemed; release its order first")
	}
	h.Status = StatusRevoked
	return h, nil
}

// WalletItem is a holding with its coupon.
type WalletItem struct {
	Holding
	Coupon *Coupon
}

// Action is a kind of [Event].
type Action string

// The actions that history records.
const (
	ActionCreate  Action = "create"
	ActionEdit    Action = "edit"
	ActionArchive Action = "archive"
	ActionRedeem  Action = "redeem"
	ActionRelease Action = "release"
	ActionRevoke  Action = "revoke"
	// ActionBar is the release of an order that had not redeemed the issuance. It gives
	// nothing back, and only bars the order from redeeming later.
	ActionBar Action = "bar"
)

// Event is one line of a coupon's history.
type Event struct {
	ID       int64   `json:"id" db:"id"`
	CouponID int64   `json:"coupon_id" db:"coupon_id"`
	At       Instant `json:"at" db:"happened_at"`
	Action   Action  `json:"action" db:"action"`
	UserID   Text    `json:"user_id,omitzero" db:"user_id"`
	OrderID  Text    `json:"order_id,omitzero" db:"order_id"`
	Reason   Text    `json:"reason,omitzero" db:"reason"`
	// Changes maps each field that an edit changed to {"from": …, "to": …}.
	Changes Object `json:"changes,omitzero" db:"changes"`
}

// Stats are a coupon's live figures, over all instances.
type Stats struct {
	CouponView
	// Backlog counts the issuances that the store has not confirmed.
	Backlog int64
	// OldestUnwritten is when the oldest of them was issued.
	OldestUnwritten Instant
	// Claims counts answers by code. It only rises, unless Redis loses it or the
	// coupon has had no claim for a day.
	Claims map[Code]int64
}
