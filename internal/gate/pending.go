package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"coupond/issuance"
)

var pendingScript = newScript[pendingArgs, pendingReply]("pending")

type pendingArgs struct {
	Users []string `lua:"users"`
}

type pendingReply struct {
	Home string `lua:"home"`
	// Any says that some user has a pending win in this hash tag.
	Any bool `lua:"any"`
	// Found is user, references, user, references, ... A reference is "(coupon/entry)".
	Found []string `lua:"found"`
}

// Pending is what the index of pending wins says about some users.
type Pending struct {
	// Coupons has, by user, the IDs of those whose ledger has the user, or had when it was lost.
	Coupons map[string][]int64
	// Homes has one for each hash tag that has one. The index is complete only for a coupon
	// whose home is among them.
	Homes map[issuance.Text]bool
}

// PendingOf looks up to [issuance.MaxBatch] users up in the index of pending wins. It takes
// the same time however many coupons have a backlog.
func (g *Gate) PendingOf(ctx context.Context, users []string) (Pending, error) {
	pending := Pending{Coupons: map[string][]int64{}, Homes: map[issuance.Text]bool{}}
	tags, err := g.tagsWithPending(ctx, pending.Homes)
	if err != nil {
		return Pending{}, issuance.NotChanged(err)
	}
	replies, err := pendingScript.runOnEach(ctx, g, tags, pendingArgs{Users: users})
	if err != nil {
		return Pending{}, issuance.NotChanged(err)
	}
	for _, reply := range replies {
		reply.addHome(pending.Homes)
		for pair := range slices.Chunk(reply.Found, 2) {
			ids, err := couponsOf(pair[1])
			if err != nil {
				return Pending{}, err
			}
			pending.Coupons[pair[0]] = append(pending.Coupons[pair[0]], ids...)
		}
	}
	return pending, nil
}

// tagsWithPending returns the hash tags that are worth being sent the users, and adds the
// others' homes. Most of a cluster's tags have no pending win.
func (g *Gate) tagsWithPending(ctx context.Context, homes map[issuance.Text]bool) (busy []*issuance.Coupon, _ error) {
	tags := g.keys.everyTag()
	if len(tags) == 1 {
		return tags, nil
	}
	replies, err := pendingScript.runOnEach(ctx, g, tags, pendingArgs{})
	for i, reply := range replies {
		if reply.Any {
			busy = append(busy, tags[i])
		} else {
			reply.addHome(homes)
		}
	}
	return busy, err
}

func (r pendingReply) addHome(homes map[issuance.Text]bool) {
	if r.Home != "" {
		homes[issuance.Text(r.Home)] = true
	}
}

func couponsOf(references string) (ids []int64, _ error) {
	for reference := range strings.FieldsFuncSeq(references, func(r rune) bool { return r == '(' }) {
		digits, _, _ := strings.Cut(reference, "/")
		var id int64
		if err := parseInt(digits, &id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// DropHomes deletes the index with its homes, so that each gate is recovered when it is next visited.
func (g *Gate) DropHomes(ctx context.Context) error {
	for tag := range g.keys.tags {
		if err := g.cfg.Redis.Commands.Unlink(ctx, g.keys.pending(tag)).Err(); err != nil {
			return fmt.Errorf("redis: %w", err)
		}
	}
	return nil
}
