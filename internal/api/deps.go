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
	"coupond/internal/coupons"
	"coupond/internal/coupons/wallet"
	"coupond/issuance"
)

// Claims answers claims, as [issuance.Service] does. It is an interface so that the
// API's own cost for a claim can be measured.
type Claims interface {
	Claim(issuance.Claim) issuance.Outcome
	ClaimMany(couponID int64, users []string, arrived time.Time) []issuance.Outcome
}

// Health is the body of /readyz.
type Health struct {
	Ready bool `json:"ready"`
	// Servers says how each shared server is doing. Anyone may read it.
	Servers map[string]string `json:"servers"`
	// Hold is the ID of the hold that stands, and HoldReason why it was placed.
	Hold       issuance.Text `json:"hold,omitzero"`
	HoldReason issuance.Text `json:"hold_reason,omitzero"`
}

// Deps is what the routes call. Every field is required. An [issuance.Refusal] that
// one returns is shown to the caller; any other error is logged and shown as UNAVAILABLE.
type Deps struct {
	Callers *auth.Authenticator
	Coupons *coupons.Service
	Wallets *wallet.Service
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
