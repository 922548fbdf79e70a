package gate

import (
	"context"
	"fmt"
	"iter"
	"strconv"

	"github.com/redis/go-redis/v9"

	"coupond/issuance"
)

// holdersStep is roughly how many holders one step of a scan reads.
const holdersStep = 2000

// Info describes a coupon's gate at one moment.
type Info struct {
	// Open says that the gate passes every check, and decides claims.
	Open bool
	Now  issuance.Instant
	// Epoch is the highest that the gate has, or that this instance has seen it have.
	Epoch int64
	// Serial is the highest handed out.
	Serial int64
	// Count is how many holders the state records, or -1 if it records none.
	// Holders is how many the duplicate set has.
	Count, Holders int64
	HasLedger      bool
	// Backlog counts the issuances in the ledger. OldestSerial and OldestAt
	// describe its first entry, and are 0 if it is empty.
	Backlog      int64
	OldestSerial int64
	OldestAt     issuance.Instant
	Version      int64
	Total        int64
	// LoweredAt is when an edit that has not finished lowered the total.
	LoweredAt issuance.Instant
}

// Inspect describes a coupon's gate.
func (g *Gate) Inspect(ctx context.Context, c *issuance.Coupon) (Info, error) {
	r, err := g.run(ctx, inspectScript, c)
	if err != nil {
		return Info{}, err
	}
	s := Info{
		Open: r.bool(), Now: r.instant(), Epoch: r.int(), Serial: r.int(), Count: r.int(), Holders: r.int(),
		HasLedger: r.bool(), Backlog: r.int(), OldestSerial: r.int(), OldestAt: r.instant(),
		Version: r.int(), Total: r.int(), LoweredAt: r.instant(),
	}
	if !s.Open {
		s.Epoch = max(s.Epoch, g.see(c.ID, mark{}).epoch)
	}
	return s, r.err
}

// Holders scans the duplicate set in steps. It yields every holder who is there
// throughout, and may yield one more than once.
func (g *Gate) Holders(ctx context.Context, c *issuance.Coupon) iter.Seq2[[]issuance.Issuance, error] {
	return func(yield func([]issuance.Issuance, error) bool) {
		for cursor := "0"; ; {
			r, err := g.run(ctx, holdersScript, c, cursor, holdersStep)
			if err != nil {
				yield(nil, err)
				return
			}
			cursor = r.text()
			holders := make([]issuance.Issuance, 0, len(r.values)/2)
			for r.more() {
				holders = append(holders, r.holding(c.ID, r.text()))
			}
			if !yield(holders, r.err) || r.err != nil || cursor == "0" {
				return
			}
		}
	}
}

// Backlogged returns the IDs of the coupons whose ledger is not empty.
func (g *Gate) Backlogged(ctx context.Context) ([]int64, error) {
	pipe := g.cfg.Redis.Commands.Pipeline()
	sets := make([]*redis.StringSliceCmd, g.keys.tags)
	for tag := range g.keys.tags {
		sets[tag] = pipe.SMembers(ctx, g.keys.backlogged(tag))
	}
	_, err := pipe.Exec(ctx)
	if err != nil {
		err = fmt.Errorf("redis: %w", err)
	}
	// With one shard of a cluster down, the others' coupons are still returned.
	var ids []int64
	for _, set := range sets {
		for _, member := range set.Val() {
			if id, err := strconv.ParseInt(member, 10, 64); err == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids, err
}
