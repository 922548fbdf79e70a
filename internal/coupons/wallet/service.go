// Package wallet is what can be done with issuances after the claim: wallets,
// redeeming, and lists.
package wallet

import (
	"context"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/writer"
)

// Config is what a [Service] is made of.
type Config struct {
	Gate       *gate.Gate
	Store      *store.Store
	Cache      *cluster.Cache
	Reconciler *recovery.Reconciler
	Writer     *writer.Writer
	Claims     *issuance.Service
	// Hurry tells this instance's queue that a request waits for a row. It must not block.
	Hurry func()
}

// Service joins the gate, which knows of a win first, to the store, which keeps it.
type Service struct {
	Config
	// Wallets that arrive together share their calls, and so do look-ups at one coupon's gate.
	wallets *pace.Coalescer[store.WalletQuery, string, reading]
	lookUps *pace.Coalescer[int64, string, issuance.Outcome]
}

// New returns the service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, lookUps: pace.NewCoalescer(issuance.MaxBatch, issuance.ClaimWait, cfg.Claims.LookUp)}
	s.wallets = pace.NewCoalescer(maxWallets, issuance.ClaimWait, s.readTogether)
	return s
}

// History returns a page of a coupon's events: one user's, or all for "".
func (s *Service) History(ctx context.Context, c *issuance.Coupon, user string, at issuance.Cursor) (issuance.Page[issuance.Event], error) {
	return s.Store.History(ctx, c.ID, user, at)
}
