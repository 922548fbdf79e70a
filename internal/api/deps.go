// Package api is coupond's HTTP interface: who may call, how requests are read,
// and how answers and refusals are written. It decides nothing about coupons.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"coupond/internal/api/auth"
	"coupond/internal/audit"
	"coupond/issuance"
)

// Coupons creates, changes and shows coupons. An [issuance.Refusal] is shown to the caller;
// any other error is logged and shown as UNAVAILABLE.
type Coupons interface {
	// Lookup finds a coupon by ID or key. Lookup and CouponView are too hot to be
	// given a deadline each, and must bound any waiting themselves.
	Lookup(ctx context.Context, ref string) (*issuance.Coupon, error)
	View(ctx context.Context, c *issuance.Coupon) (issuance.CouponView, error)

	// Create checks the terms. Created is false if the key already had this coupon.
	Create(ctx context.Context, terms issuance.Terms) (s issuance.CouponView, created bool, err error)
	// Edit applies change if the coupon is at ifVersion, or at any version for 0.
	Edit(ctx context.Context, c *issuance.Coupon, ifVersion int64, change func(*issuance.Terms)) (issuance.CouponView, error)
	Archive(ctx context.Context, c *issuance.Coupon) (issuance.CouponView, error)
	Coupons(ctx context.Context, at issuance.Cursor) (issuance.Page[issuance.CouponView], error)
	Stats(ctx context.Context, c *issuance.Coupon) (issuance.Stats, error)
}

// Wallets reads and changes issuances.
type Wallets interface {
	// Wallet leaves out coupons of [issuance.AccessBackend] unless withBackend is set.
	Wallet(ctx context.Context, user string, withBackend bool, at issuance.Cursor) (issuance.Page[issuance.WalletItem], error)
	Holding(ctx context.Context, c *issuance.Coupon, user string) (issuance.Holding, error)
	Redeem(ctx context.Context, c *issuance.Coupon, user, order string) (issuance.Holding, error)
	Release(ctx context.Context, c *issuance.Coupon, user, order string) (issuance.Holding, error)
	Revoke(ctx context.Context, c *issuance.Coupon, user, reason string) (issuance.Holding, error)

	Issuances(ctx context.Context, c *issuance.Coupon, at issuance.Cursor) (issuance.Page[issuance.Holding], error)
	// Export emits every holding, in chunks. It may refuse before the first.
	Export(ctx context.Context, c *issuance.Coupon, emit func([]issuance.Holding) error) error
	// History lists one user's events, or all for "".
	History(ctx context.Context, c *issuance.Coupon, user string, at issuance.Cursor) (issuance.Page[issuance.Event], error)
}

// Claims answers claims, as [issuance.Service] does.
type Claims interface {
	Claim(couponID int64, user string, byUser bool) issuance.Outcome
	ClaimMany(couponID int64, users []string) []issuance.Outcome
}

// Health is the body of /readyz.
type Health struct {
	Ready bool `json:"ready"`
	// Servers says how each shared server is doing. Anyone may read it.
	Servers map[string]string `json:"servers"`
}

// Deps is what the routes stand on. Every field is required.
type Deps struct {
	Callers *auth.Authenticator
	Coupons Coupons
	Wallets Wallets
	Claims  Claims
	Audit   func(ctx context.Context, c *issuance.Coupon) (audit.Report, error)
	Health  func() Health
	Metrics http.Handler
	// Console gets /console and all below it, with the path unchanged.
	Console http.Handler
	// ObserveClaim is told of each answer to a well-formed claim, and how long it took.
	ObserveClaim func(issuance.Code, time.Duration)
	Log          *slog.Logger
}
