package gate

import (
	"context"

	"coupond/internal/pace"
	"coupond/issuance"
)

var inspectScript = newScript[none, Info]("inspect")

// Info describes a coupon's gate at one moment.
type Info struct {
	// Open says that the gate passes every check, and decides claims.
	Open bool `lua:"open"`
	// Changing says that it is locked for a short change. [Gate.Inspect] waits that out.
	Changing bool             `lua:"changing"`
	Now      issuance.Instant `lua:"now"`
	// Epoch is the highest that the gate has, or that this instance has seen it have.
	Epoch int64 `lua:"epoch"`
	// Serial is the highest handed out.
	Serial  int64 `lua:"serial"`
	Version int64 `lua:"version"`
	Total   int64 `lua:"total"`
	// Count is how many holders the gate should have, or -1 if it does not know.
	// Holders is how many it has.
	Count     int64 `lua:"count"`
	Holders   int64 `lua:"holders"`
	HasLedger bool  `lua:"has_ledger"`
	// Backlog counts the issuances in the ledger. OldestSerial and OldestAt
	// describe its first entry, and are 0 if it is empty.
	Backlog      int64            `lua:"backlog"`
	OldestSerial int64            `lua:"oldest_serial"`
	OldestAt     issuance.Instant `lua:"oldest_at"`
}

// Matches reports whether the gate is open, in the coupon's epoch and with its terms.
func (i Info) Matches(c *issuance.Coupon) bool {
	return i.Open && i.Epoch == c.Epoch && i.Version == c.Version && i.Total == c.Total
}

// Inspect describes a coupon's gate, and corrects whether it is listed as backlogged.
// It waits out a locked change.
func (g *Gate) Inspect(ctx context.Context, c *issuance.Coupon) (info Info, _ error) {
	err := pace.Until(ctx, func() (_ bool, err error) {
		info, err = inspectScript.run(ctx, g, c, none{})
		return !info.Changing, err
	})
	if err != nil {
		return Info{}, issuance.NotChanged(err)
	}
	if !info.Open {
		info.Epoch = max(info.Epoch, g.furthest(c.ID).epoch)
	}
	return info, nil
}
