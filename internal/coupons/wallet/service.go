// Package wallet is what can be done with issuances after the claim: wallets,
// redeeming, and lists.
package wallet

import (
	"context"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/writer"
)

// Service joins the gate, which knows of a win first, to the store, which keeps it.
type Service struct {
	Gate       *gate.Gate
	Store      *store.Store
	Cache      *cluster.Cache
	Reconciler *recovery.Reconciler
	Writer     *writer.Writer
}

// History returns a page of a coupon's events: one user's, or all for "".
func (s *Service) History(ctx context.Context, c *issuance.Coupon, user string, at issuance.Cursor) (issuance.Page[issuance.Event], error) {
	return s.Store.History(ctx, c.ID, user, at)
}
