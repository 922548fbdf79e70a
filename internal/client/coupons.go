package client

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"
)

// Terms is a coupon's terms. Zero fields are not sent.
type Terms struct {
	Key           string          `json:"key,omitzero"`
	Name          string          `json:"name,omitzero"`
	TotalQuantity int64           `json:"total_quantity,omitzero"`
	Access        string          `json:"access,omitzero"`
	StartsAt      time.Time       `json:"starts_at,omitzero"`
	EndsAt        time.Time       `json:"ends_at,omitzero"`
	ValidityDays  int             `json:"validity_days,omitzero"`
	ValidUntil    time.Time       `json:"valid_until,omitzero"`
	Paused        bool            `json:"paused,omitzero"`
	Metadata      json.RawMessage `json:"metadata,omitzero"`
}

// Coupon is a policy with its counts.
type Coupon struct {
	ID int64 `json:"id"`
	Terms
	IssuedQuantity    int64     `json:"issued_quantity"`
	RemainingQuantity int64     `json:"remaining_quantity"`
	State             string    `json:"state"`
	Version           int64     `json:"version"`
	ServerTime        time.Time `json:"server_time"`
}

// Edit names the terms to change: those of Terms that are not zero, and the two
// below that are not nil. Use Client.Do to clear a term.
type Edit struct {
	Terms
	TotalQuantity *int64 `json:"total_quantity,omitzero"`
	Paused        *bool  `json:"paused,omitzero"`
	// IfVersion, unless zero, makes the edit conditional on the coupon's version.
	IfVersion int64 `json:"-"`
}

// CouponPath returns the path of a coupon, followed by rest ("/issue", say).
func CouponPath(id int64, rest string) string {
	return "/coupons/" + strconv.FormatInt(id, 10) + rest
}

// Create makes a coupon.
func (c *Client) Create(ctx context.Context, policy Terms) (Coupon, error) {
	return send[Coupon](ctx, c, Request{Method: http.MethodPost, Path: "/coupons"}, policy)
}

// Get reads a coupon, whose counts may be a second old.
func (c *Client) Get(ctx context.Context, id int64) (Coupon, error) {
	return call[Coupon](ctx, c, Request{Method: http.MethodGet, Path: CouponPath(id, "")})
}

// Coupons reads one page of the coupons.
func (c *Client) Coupons(ctx context.Context, at Cursor) (Page[Coupon], error) {
	return call[Page[Coupon]](ctx, c, Request{Method: http.MethodGet, Path: "/coupons" + at.Query()})
}

// Patch edits a coupon.
func (c *Client) Patch(ctx context.Context, id int64, edit Edit) (Coupon, error) {
	r := Request{Method: http.MethodPatch, Path: CouponPath(id, "")}
	if edit.IfVersion != 0 {
		r.Header = http.Header{"If-Match": {`"` + strconv.FormatInt(edit.IfVersion, 10) + `"`}}
	}
	return send[Coupon](ctx, c, r, edit)
}

// Archive ends a coupon's claims for good.
func (c *Client) Archive(ctx context.Context, id int64) (Coupon, error) {
	return call[Coupon](ctx, c, Request{Method: http.MethodPost, Path: CouponPath(id, "/archive")})
}

// Report is the server's comparison of gate, ledger and store.
type Report struct {
	OK       bool     `json:"ok"`
	Total    int64    `json:"total_quantity"`
	Gate     string   `json:"gate"` // open, recovering or freed
	Holders  int64    `json:"holders"`
	Rows     int64    `json:"rows"`
	Pending  int64    `json:"pending"`
	Parked   int64    `json:"parked"`
	Problems []string `json:"problems"`
}

// Audit has the server audit a coupon.
func (c *Client) Audit(ctx context.Context, id int64) (Report, error) {
	return call[Report](ctx, c, Request{Method: http.MethodGet, Path: CouponPath(id, "/audit")})
}
