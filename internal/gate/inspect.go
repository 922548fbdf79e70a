package gate

import (
	"context"

	"coupond/internal/pace"
	"coupond/issuance"
)

var (
	inspectScript = newScript[inspectArgs, Info]("inspect")
	barScript     = newScript[barArgs, none]("bar")
)

type inspectArgs struct {
	Home string `lua:"home"`
}

// Info describes a coupon's gate at one moment.
type Info struct {
	// Open says that the gate passes every check, and decides claims.
	Open bool `lua:"open"`
	// Changing says that it is locked for a short change. [Gate.Inspect] waits that out.
	Changing bool `lua:"changing"`
	// AtHome says that this Redis is the home that the coupon names.
	AtHome bool             `lua:"at_home"`
	Now    issuance.Instant `lua:"now"`
	// Epoch is the gate's. HighestEpoch is higher if this instance knows of a later one.
	Epoch        int64 `lua:"epoch"`
	HighestEpoch int64 `lua:"highest_epoch"`
	// Serial is the highest handed out.
	Serial  int64 `lua:"serial"`
	Version int64 `lua:"version"`
	Total   int64 `lua:"total"`
	Address int64 `lua:"address"`
	// Count is how many holders the gate should have, or -1 if it does not know.
	// Holders is how many it has.
	Count          int64 `lua:"count"`
	Holders        int64 `lua:"holders"`
	HoldersVersion int64 `lua:"holders_version"`
	HasLedger      bool  `lua:"has_ledger"`
	// Backlog counts the issuances in the ledger. OldestSerial and OldestAt
	// describe its first entry, and are 0 if it is empty.
	Backlog      int64            `lua:"backlog"`
	OldestSerial int64            `lua:"oldest_serial"`
	OldestAt     issuance.Instant `lua:"oldest_at"`
	// MinRevision is what an instance must have seen to make winners.
	MinRevision int64 `lua:"min_revision"`
	// SavedSerial is what an unfinished recovery gave to [Lock.NoteSaved], or -1.
	SavedSerial int64 `lua:"saved_serial"`
}

// Matches reports whether the gate is open, in the coupon's epoch and with its terms.
func (i Info) Matches(c *issuance.Coupon) bool {
	return i.Open && i.Epoch == c.Epoch && i.Version == c.Version && i.Total == c.Total
}

// HasWritten reports whether an open gate's ledger is rid of all that it had at an earlier look.
func (i Info) HasWritten(earlier Info) bool {
	wasRecovered := i.Epoch > earlier.Epoch
	return wasRecovered || i.OldestSerial == 0 || i.OldestSerial > earlier.Serial
}

// HasAddressOf reports whether the gate is open, and has the coupon's key and access.
func (i Info) HasAddressOf(c *issuance.Coupon) bool { return i.Open && i.Address == addressOf(c) }

// Inspect describes a coupon's gate, and corrects whether it is listed as backlogged.
// It waits out a locked change.
func (g *Gate) Inspect(ctx context.Context, c *issuance.Coupon) (info Info, _ error) {
	err := pace.Until(ctx, func() (_ bool, err error) {
		info, err = inspectScript.run(ctx, g, c, inspectArgs{Home: string(c.Home)})
		return !info.Changing, err
	})
	if err != nil {
		return Info{}, issuance.NotChanged(err)
	}
	g.seeOpen(c.ID, info)
	return info, nil
}

func (g *Gate) seeOpen(couponID int64, info Info) {
	if info.Open {
		g.see(couponID, position{info.Epoch, info.Serial})
	}
}

type barArgs struct {
	Revision int64 `lua:"revision"`
}

// Bar has an open gate make no winners for an instance that has not seen a revision. It
// leaves a closed gate alone, so [Info.MinRevision] tells whether it worked.
func (g *Gate) Bar(ctx context.Context, c *issuance.Coupon, revision int64) error {
	_, err := barScript.run(ctx, g, c, barArgs{Revision: revision})
	return err
}
