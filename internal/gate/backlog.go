package gate

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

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
	ids, failure := g.Backlogged(ctx)
	for _, id := range ids {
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
