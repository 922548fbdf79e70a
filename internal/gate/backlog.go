package gate

import (
	"context"
	"fmt"
	"time"

	"coupond/issuance"
)

// Backlog is a coupon whose ledger is not empty.
type Backlog struct {
	Coupon *issuance.Coupon
	Info
}

// Age returns how long the oldest entry has waited.
func (b Backlog) Age() time.Duration { return b.Now.Sub(b.OldestAt) }

// Backlogs describes the backlogs that it can reach, and returns an error if there
// may be more. It leaves out the IDs for which coupon returns nil.
func (g *Gate) Backlogs(ctx context.Context, coupon func(id int64) *issuance.Coupon) (backlogs []Backlog, failure error) {
	listing, failure := g.List(ctx)
	for _, id := range listing.Backlogged {
		c := coupon(id)
		if c == nil {
			continue
		}
		info, err := g.Inspect(ctx, c)
		if err != nil {
			failure = err
		} else if info.OldestSerial > 0 {
			backlogs = append(backlogs, Backlog{c, info})
		}
	}
	return backlogs, failure
}

// Listing is what Redis says about all coupons' backlogs.
type Listing struct {
	// Backlogged has the IDs of the coupons whose ledger is not empty, or may not have
	// been when their gate closed.
	Backlogged []int64
	// Homes has one for each hash tag that has one. Only a coupon whose home is among
	// them is sure to be listed while it has a backlog.
	Homes map[issuance.Text]bool
}

type backloggedReply struct {
	Home    string   `lua:"home"`
	Coupons []string `lua:"coupons"`
}

var backloggedScript = newScript[none, backloggedReply]("backlogged")

// List returns the listing. With one shard of a cluster down, it returns the others'
// part with the error.
func (g *Gate) List(ctx context.Context) (_ Listing, failure error) {
	// All the calls start before any is waited for, so that they share a pipeline.
	replies, calls := make([]backloggedReply, g.keys.tags), make([]*scriptCall, g.keys.tags)
	for tag := range g.keys.tags {
		calls[tag] = backloggedScript.start(ctx, g, noCoupon(tag), none{}, &replies[tag])
	}
	listing := Listing{Homes: map[issuance.Text]bool{}}
	for tag, call := range calls {
		if err := call.wait(ctx); err != nil {
			failure = issuance.NotChanged(err)
			continue
		}
		if home := replies[tag].Home; home != "" {
			listing.Homes[issuance.Text(home)] = true
		}
		for _, digits := range replies[tag].Coupons {
			var id int64
			if err := parseInt(digits, &id); err != nil {
				return listing, err
			}
			listing.Backlogged = append(listing.Backlogged, id)
		}
	}
	return listing, failure
}

// DropHomes deletes every listing, so that each gate is recovered when it is next visited.
func (g *Gate) DropHomes(ctx context.Context) error {
	for tag := range g.keys.tags {
		if err := g.cfg.Redis.Commands.Unlink(ctx, g.keys.backlogged(tag)).Err(); err != nil {
			return fmt.Errorf("redis: %w", err)
		}
	}
	return nil
}
