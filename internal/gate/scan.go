package gate

import (
	"context"
	"iter"
	"slices"

	"coupond/internal/gate/redisconn"
	"coupond/issuance"
)

// holdersStep is roughly how many holders one script reads.
const holdersStep = 2000

var (
	holdersScript      = newScript[holdersArgs, holdersReply]("holders")
	holdersAmongScript = newScript[holdersAmongArgs, holdersAmongReply]("holders_among")
)

type holdersArgs struct {
	Cursor string `lua:"cursor"`
	Count  int64  `lua:"count"`
}

type holdersReply struct {
	// Cursor is "0" after the last step.
	Cursor string `lua:"cursor"`
	// Holders is user, value, user, value, ...
	Holders []string `lua:"holders"`
}

type holdersAmongArgs struct {
	Users []string `lua:"users"`
}

type holdersAmongReply struct {
	// Values has one for each user, in order.
	Values []string `lua:"values"`
}

// HoldersAmong returns, for each user in order, the gate's holder or the zero one.
func (g *Gate) HoldersAmong(ctx context.Context, c *issuance.Coupon, users []string) ([]Holder, error) {
	holders := make([]Holder, 0, len(users))
	for step := range slices.Chunk(users, holdersStep) {
		reply, err := holdersAmongScript.run(ctx, g, c, holdersAmongArgs{Users: step})
		if err != nil {
			return nil, err
		}
		for i, value := range reply.Values {
			var held Holder
			if value != "" {
				if held, err = parseHolder(c.ID, step[i], value); err != nil {
					return nil, err
				}
			}
			holders = append(holders, held)
		}
	}
	return holders, nil
}

// Holders scans a gate's holders in steps. It yields every holder who is there
// throughout, and may yield one more than once.
func (g *Gate) Holders(ctx context.Context, c *issuance.Coupon) iter.Seq2[[]Holder, error] {
	if g.Topology() == redisconn.Embedded {
		return g.embeddedHolders(ctx, c)
	}
	return func(yield func([]Holder, error) bool) {
		for cursor := "0"; ; {
			holders, next, err := g.scanHolders(ctx, c, cursor)
			if !yield(holders, err) || err != nil || next == "0" {
				return
			}
			cursor = next
		}
	}
}

func (g *Gate) scanHolders(ctx context.Context, c *issuance.Coupon, cursor string) (_ []Holder, next string, _ error) {
	reply, err := holdersScript.run(ctx, g, c, holdersArgs{Cursor: cursor, Count: holdersStep})
	if err != nil {
		return nil, "", err
	}
	holders := make([]Holder, 0, len(reply.Holders)/2)
	for pair := range slices.Chunk(reply.Holders, 2) {
		held, err := parseHolder(c.ID, pair[0], pair[1])
		if err != nil {
			return nil, "", err
		}
		holders = append(holders, held)
	}
	return holders, reply.Cursor, nil
}

// embeddedHolders makes steps of its own. The embedded Redis answers HSCAN with the whole
// hash, and no claim would be decided until a script had passed all of that on.
func (g *Gate) embeddedHolders(ctx context.Context, c *issuance.Coupon) iter.Seq2[[]Holder, error] {
	return func(yield func([]Holder, error) bool) {
		users, err := g.cfg.Redis.EmbeddedFields(g.keys.holders(c.ID, c.UID))
		if err != nil {
			yield(nil, err)
			return
		}
		for step := range slices.Chunk(users, holdersStep) {
			holders, err := g.HoldersAmong(ctx, c, step)
			holders = slices.DeleteFunc(holders, func(held Holder) bool { return held == Holder{} })
			if !yield(holders, err) || err != nil {
				return
			}
		}
	}
}
