// Package shop is everything that can be done with coupons apart from claiming
// them: creating and editing, wallets, redeeming, and lists. It joins the gate,
// which knows of a win first, to the store, which keeps it.
package shop

import (
	"context"
	"sync"

	"coupond/internal/cluster"
	"coupond/internal/recovery"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/lua"
	"coupond/writer"
)

// Shop serves the API's requests.
type Shop struct {
	Gate    *lua.Gate
	Store   *store.Store
	Member  *cluster.Member
	Mender  *recovery.Mender
	Writer  issuance.Writer
	Sweeper *writer.Sweeper

	mu     sync.RWMutex
	counts map[int64]*cachedCount
}

// Lookup finds a coupon by ID or key.
func (s *Shop) Lookup(ctx context.Context, ref string) (*issuance.Coupon, error) {
	return s.Member.Lookup(ctx, ref)
}

// History returns a page of a coupon's events: one user's, or all for "".
func (s *Shop) History(ctx context.Context, c *issuance.Coupon, user string, at issuance.Cursor) (issuance.Page[issuance.Event], error) {
	return s.Store.History(ctx, c.ID, user, at)
}

// closed raises the alarm for a gate that was found closed, and refuses.
func (s *Shop) closed(c *issuance.Coupon) error {
	s.Mender.Alarm(c.ID)
	return lua.ErrClosed
}

// inspect describes a gate, which must be open.
func (s *Shop) inspect(ctx context.Context, c *issuance.Coupon) (lua.Snapshot, error) {
	gate, err := s.Gate.Inspect(ctx, c)
	if err != nil {
		return gate, readFailed(err)
	}
	if !gate.Open {
		return gate, s.closed(c)
	}
	return gate, nil
}

// readFailed strips [issuance.OutcomeUnknown] from the error of a step that
// cannot have changed anything that the caller asked for.
func readFailed(err error) error {
	if issuance.CodeOf(err) != issuance.OutcomeUnknown {
		return err
	}
	return &issuance.Refusal{Code: issuance.Unavailable, Detail: "a server did not answer; nothing was changed", Cause: err}
}
