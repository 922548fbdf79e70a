package gate

import (
	"cmp"
	"context"
	"strconv"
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
	ids, failure := g.Backlogged(ctx)
	var coupons []*issuance.Coupon
	for _, id := range ids {
		if c := coupon(id); c != nil {
			coupons = append(coupons, c)
		}
	}
	infos, err := inspectScript.runOnEach(ctx, g, coupons, inspectArgs{})
	for i, info := range infos {
		g.seeOpen(coupons[i].ID, info)
		if info.OldestSerial > 0 {
			backlogs = append(backlogs, Backlog{coupons[i], info})
		}
	}
	return backlogs, cmp.Or(failure, issuance.NotChanged(err))
}

type backloggedReply struct {
	Coupons []string `lua:"coupons"`
}

var backloggedScript = newScript[none, backloggedReply]("backlogged")

// Backlogged returns the IDs of the coupons whose ledger is not empty, or may not have been
// when their gate closed. With one shard of a cluster down, it returns the others' with the error.
func (g *Gate) Backlogged(ctx context.Context) (ids []int64, _ error) {
	replies, failure := backloggedScript.runOnEach(ctx, g, g.keys.everyTag(), none{})
	for _, reply := range replies {
		for _, digits := range reply.Coupons {
			// Anything else in the set must not hide the coupons from the sweeper.
			if id, err := strconv.ParseInt(digits, 10, 64); err == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids, issuance.NotChanged(failure)
}
