package gate

import (
	"context"
	"iter"
	"strconv"
	"strings"

	"coupond/issuance"
)

// maxConfirm is the most entries that one script deletes.
const maxConfirm = 2000

func entryName(epoch, firstSerial int64) string {
	return strconv.FormatInt(epoch, 10) + "-" + strconv.FormatInt(firstSerial, 10)
}

// Ledger reads a coupon's ledger, oldest first, in pages of about one write. Each
// entry is fenced at its own epoch.
func (g *Gate) Ledger(ctx context.Context, c *issuance.Coupon) iter.Seq2[[]*issuance.Entry, error] {
	return func(yield func([]*issuance.Entry, error) bool) {
		for from := "-"; ; {
			r, err := g.run(ctx, ledgerScript, c, from, issuance.WriteRows)
			if err != nil {
				yield(nil, err)
				return
			}
			if !r.more() {
				return
			}
			var page []*issuance.Entry
			for r.more() {
				epoch, firstSerial, _ := strings.Cut(r.text(), "-")
				e := &issuance.Entry{
					CouponID: c.ID, CouponUID: c.UID, Epoch: r.parse(epoch), FirstSerial: r.parse(firstSerial),
					IssuedAt: issuance.Instant(r.parse(r.text())), ExpiresAt: issuance.Instant(r.parse(r.text())),
					Users: strings.Split(r.text(), "\n"),
				}
				e.Fence, from = e.Epoch, entryName(e.Epoch, e.FirstSerial+1)
				page = append(page, e)
			}
			if !yield(page, r.err) || r.err != nil {
				return
			}
		}
	}
}

// Confirm deletes from their ledgers entries that the store has committed.
func (g *Gate) Confirm(ctx context.Context, entries []*issuance.Entry) error {
	var calls []*scriptCall
	filling := map[string]*scriptCall{}
	for _, entry := range entries {
		e := filling[entry.CouponUID]
		if e == nil || len(e.args) > 2*maxConfirm {
			e = g.prepare(confirmScript, &issuance.Coupon{ID: entry.CouponID, UID: entry.CouponUID}, 2)
			filling[entry.CouponUID], calls = e, append(calls, e)
		}
		e.args = append(e.args, entryName(entry.Epoch, entry.FirstSerial), len(entry.Users))
	}
	for _, e := range calls {
		g.start(ctx, e)
	}
	var failure error
	for _, e := range calls {
		if _, err := e.wait(ctx); err != nil {
			failure = err
		}
	}
	return failure
}
