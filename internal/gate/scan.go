package gate

import (
	"context"
	"iter"
	"slices"

	"coupond/issuance"
)

// holdersStep is roughly how many holders one step of a scan reads.
const holdersStep = 2000

var holdersScript = newScript[holdersArgs, holdersReply]("holders")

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

// Holders scans a gate's holders in steps. It yields every holder who is there
// throughout, and may yield one more than once.
func (g *Gate) Holders(ctx context.Context, c *issuance.Coupon) iter.Seq2[[]Holder, error] {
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
