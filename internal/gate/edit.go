package gate

import (
	"context"
	"fmt"

	"coupond/issuance"
)

// ErrClosed is the refusal of a gate that is waiting to be recovered.
var ErrClosed = issuance.Refuse(issuance.Recovering, "the coupon's gate is being verified; nothing was changed")

// PrepareEdit comes before the store's half of an edit to c that sets the given
// total. It refuses with [issuance.VersionMismatch] if the gate is not at c's
// epoch and version, with [issuance.TotalBelowIssued], or with [ErrClosed].
func (g *Gate) PrepareEdit(ctx context.Context, c *issuance.Coupon, total int64) error {
	r, err := g.run(ctx, prepareScript, c, c.Epoch, c.Version, total)
	if err != nil {
		return err
	}
	switch code, count := issuance.Code(r.text()), r.int(); code {
	case "":
		return r.err
	case issuance.TotalBelowIssued:
		return issuance.Refuse(code, fmt.Sprintf("total_quantity must be at least the %d already issued", count))
	case issuance.VersionMismatch:
		return issuance.Refuse(code, "the gate is at another version")
	default:
		return ErrClosed
	}
}

// ApplyEdit gives the gate terms that the store has committed, unless it has
// later ones. It returns [ErrClosed] for a closed gate.
func (g *Gate) ApplyEdit(ctx context.Context, c *issuance.Coupon) error {
	open, err := g.ask(ctx, applyScript, c, append([]any{c.Version}, termFields(c)...)...)
	if err == nil && !open {
		return ErrClosed
	}
	return err
}

// Free deletes the gate of a coupon that the store has marked as freed.
func (g *Gate) Free(ctx context.Context, c *issuance.Coupon) error {
	if _, err := g.ask(ctx, freeScript, c); err != nil {
		return err
	}
	return g.cfg.Redis.Commands.Unlink(ctx, g.keys.tally(c.ID, c.UID)).Err()
}
