package gate

import (
	"context"
	"errors"
	"iter"
	"strings"

	"coupond/issuance"
)

var (
	ledgerScript  = newScript[ledgerArgs, ledgerReply]("ledger")
	confirmScript = newScript[confirmArgs, none]("confirm")
)

type ledgerArgs struct {
	// From is the lowest name to return.
	From   string `lua:"from"`
	Enough int64  `lua:"enough"`
}

// ledgerReply has an item in each list for each entry.
type ledgerReply struct {
	Names     []string `lua:"names"`
	IssuedAt  []string `lua:"issued_at"`
	ExpiresAt []string `lua:"expires_at"`
	// Users has an entry's winners, a line each.
	Users []string `lua:"users"`
}

type confirmArgs struct {
	// Entries has, for each, its name, its size and then its users.
	Entries []string `lua:"entries"`
}

func entryName(epoch, firstSerial int64) string { return number(epoch) + "-" + number(firstSerial) }

// Ledger reads a coupon's ledger, oldest first, in pages of about one write.
func (g *Gate) Ledger(ctx context.Context, c *issuance.Coupon) iter.Seq2[[]*issuance.Entry, error] {
	return func(yield func([]*issuance.Entry, error) bool) {
		for from := "-"; ; {
			page, err := g.ledgerPage(ctx, c, from)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(page) == 0 {
				return
			}
			last := page[len(page)-1]
			from = entryName(last.Epoch, last.FirstSerial+1)
			if !yield(page, nil) {
				return
			}
		}
	}
}

func (g *Gate) ledgerPage(ctx context.Context, c *issuance.Coupon, from string) ([]*issuance.Entry, error) {
	reply, err := ledgerScript.run(ctx, g, c, ledgerArgs{From: from, Enough: issuance.WriteRows})
	if err != nil {
		return nil, err
	}
	page := make([]*issuance.Entry, len(reply.Names))
	for i, name := range reply.Names {
		e := &issuance.Entry{CouponID: c.ID, CouponUID: c.UID, Users: strings.Split(reply.Users[i], "\n")}
		epoch, firstSerial, _ := strings.Cut(name, "-")
		err := errors.Join(
			parseInt(epoch, &e.Epoch), parseInt(firstSerial, &e.FirstSerial),
			parseInt(reply.IssuedAt[i], &e.IssuedAt), parseInt(reply.ExpiresAt[i], &e.ExpiresAt))
		if err != nil {
			return nil, err
		}
		page[i] = e
	}
	return page, nil
}

// Confirm deletes from their ledgers entries that the store has committed.
func (g *Gate) Confirm(ctx context.Context, entries []*issuance.Entry) (failure error) {
	byCoupon := map[string][]*issuance.Entry{}
	for _, e := range entries {
		byCoupon[e.CouponUID] = append(byCoupon[e.CouponUID], e)
	}
	// All the calls start before any is waited for, so that they share a pipeline.
	var calls []*scriptCall
	for uid, ofCoupon := range byCoupon {
		c := &issuance.Coupon{ID: ofCoupon[0].CouponID, UID: uid}
		for len(ofCoupon) > 0 {
			var list []string
			for len(ofCoupon) > 0 && len(list) < maxPairs-issuance.MaxBatch {
				e := ofCoupon[0]
				ofCoupon = ofCoupon[1:]
				list = append(append(list, entryName(e.Epoch, e.FirstSerial), number(int64(e.Size()))), e.Users...)
			}
			calls = append(calls, confirmScript.start(ctx, g, c, confirmArgs{Entries: list}, &none{}))
		}
	}
	for _, call := range calls {
		if err := call.wait(ctx); err != nil {
			failure = err
		}
	}
	return failure
}
