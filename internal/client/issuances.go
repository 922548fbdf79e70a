package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

// Issued is the code of a claim that won.
const Issued = "ISSUED"

// listLimit is the page size with which AllIssuances reads.
const listLimit = 1000

// Issuance is a claim that won. A claim's answer fills the first five fields, and
// only the wallet fills Name and Metadata.
type Issuance struct {
	CouponID   int64           `json:"coupon_id"`
	UserID     string          `json:"user_id"`
	Serial     int64           `json:"serial"`
	IssuedAt   time.Time       `json:"issued_at"`
	ExpiresAt  time.Time       `json:"expires_at"`
	Status     string          `json:"status"`
	OrderID    string          `json:"order_id"`
	RedeemedAt time.Time       `json:"redeemed_at"`
	Name       string          `json:"name"`
	Metadata   json.RawMessage `json:"metadata"`
}

// Answer is what a claim was told.
type Answer struct {
	Status     int           `json:"-"`    // zero inside a batch
	Code       string        `json:"code"` // Issued, or a refusal's
	Issuance   *Issuance     `json:"issuance"`
	RetryAfter time.Duration `json:"-"`
}

// Claim asks for a coupon. It fails only when no answer came, in which case the
// claim may have won.
func (c *Client) Claim(ctx context.Context, id int64, user string) (Answer, error) {
	won, err := call[Issuance](ctx, c, Request{Method: http.MethodPost, Path: CouponPath(id, "/issue"), User: user})
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return Answer{Status: refusal.Status, Code: refusal.Code, Issuance: refusal.Issuance, RetryAfter: refusal.RetryAfter}, nil
	}
	if err != nil {
		return Answer{}, err
	}
	return Answer{Status: http.StatusOK, Code: Issued, Issuance: &won}, nil
}

// IssueBatch claims for several users and returns their answers in order.
func (c *Client) IssueBatch(ctx context.Context, id int64, users []string) ([]Answer, error) {
	batch, err := send[struct {
		Results []Answer `json:"results"`
	}](ctx, c, Request{Method: http.MethodPost, Path: CouponPath(id, "/issue-batch")}, map[string][]string{"user_ids": users})
	return batch.Results, err
}

// Wallet reads one page of a user's issuances.
func (c *Client) Wallet(ctx context.Context, user string, at Cursor) (Page[Issuance], error) {
	return call[Page[Issuance]](ctx, c, Request{Method: http.MethodGet, Path: "/wallet" + at.Query(), User: user})
}

// Holding reads a user's issuance of one coupon.
func (c *Client) Holding(ctx context.Context, id int64, user string) (Issuance, error) {
	return call[Issuance](ctx, c, Request{Method: http.MethodGet, Path: "/wallet/" + strconv.FormatInt(id, 10), User: user})
}

// Redeem spends a user's issuance on an order.
func (c *Client) Redeem(ctx context.Context, id int64, user, order string) (Issuance, error) {
	return c.forOrder(ctx, CouponPath(id, "/redeem"), user, order)
}

// Release takes a user's issuance back from an order.
func (c *Client) Release(ctx context.Context, id int64, user, order string) (Issuance, error) {
	return c.forOrder(ctx, CouponPath(id, "/release"), user, order)
}

func (c *Client) forOrder(ctx context.Context, path, user, order string) (Issuance, error) {
	return send[Issuance](ctx, c, Request{Method: http.MethodPost, Path: path, User: user}, map[string]string{"order_id": order})
}

// Revoke voids a user's issuance.
func (c *Client) Revoke(ctx context.Context, id int64, user, reason string) (Issuance, error) {
	r := Request{Method: http.MethodPost, Path: CouponPath(id, "/revoke")}
	return send[Issuance](ctx, c, r, map[string]string{"user_id": user, "reason": reason})
}

// Issuances reads one page of a coupon's issuances, by serial.
func (c *Client) Issuances(ctx context.Context, id int64, at Cursor) (Page[Issuance], error) {
	return call[Page[Issuance]](ctx, c, Request{Method: http.MethodGet, Path: CouponPath(id, "/issuances") + at.Query()})
}

// AllIssuances reads every page of a coupon's issuances.
func (c *Client) AllIssuances(ctx context.Context, id int64) ([]Issuance, error) {
	var all []Issuance
	at := Cursor{Limit: listLimit}
	for {
		page, err := c.Issuances(ctx, id, at)
		if err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		if page.NextCursor == "" {
			return all, nil
		}
		at.After = page.NextCursor
	}
}

// Export streams a coupon's issuances as CSV. The caller closes the reader.
func (c *Client) Export(ctx context.Context, id int64) (io.ReadCloser, error) {
	return c.open(ctx, Request{Method: http.MethodGet, Path: CouponPath(id, "/issuances?format=csv")})
}
