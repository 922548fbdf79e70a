package gate

import (
	"context"
	"fmt"

	"coupond/internal/gate/redisconn"
	"coupond/issuance"
)

// Decide implements [issuance.Gate].
func (g *Gate) Decide(ctx context.Context, call issuance.Call) (issuance.Verdict, error) {
	e := g.prepare(claimScript, call.Coupon, 3+len(call.Users))
	e.args = append(e.args, call.Slots, call.ByUsers, g.cfg.Durability == redisconn.Replica)
	for i := range call.Users {
		e.args = append(e.args, &call.Users[i]) // a pointer is boxed without allocating
	}
	var verdict issuance.Verdict
	e.shows = func(r *reply) bool {
		verdict = g.readVerdict(r, &call)
		return verdict.ShowsPending()
	}
	g.start(ctx, e)
	r, err := e.wait(ctx)
	if err != nil {
		return issuance.Verdict{}, err
	}
	if r.err != nil {
		return issuance.Verdict{}, issuance.Unknown(r.err)
	}
	verdict.Durable = e.durable
	return verdict, nil
}

func (g *Gate) readVerdict(r *reply, call *issuance.Call) issuance.Verdict {
	c := call.Coupon
	v := issuance.Verdict{Refusal: issuance.Code(r.text())}
	if !r.more() {
		v.NeedsRepair = v.Refusal == issuance.Recovering
		return v
	}
	v.Now, v.Epoch, v.Serial = r.instant(), r.int(), r.int()
	won, expiresAt := r.int(), r.instant()
	v.StartsAt = r.instant()
	version, loweredAt, pendingFrom := r.int(), r.instant(), r.int()
	v.NeedsRepair = version < c.Version || loweredAt != 0
	g.see(c.ID, mark{v.Epoch, v.Serial})

	for r.more() {
		index := int(r.int())
		if index < 0 || index >= len(call.Users) {
			r.fail(fmt.Errorf("claim %d of %d", index, len(call.Users)))
			break
		}
		held := r.holding(c.ID, call.Users[index])
		v.Held = append(v.Held, issuance.Held{Index: index, Issuance: held, Pending: pendingFrom > 0 && held.Serial >= pendingFrom})
	}
	if won > 0 {
		v.Winners = &issuance.Entry{
			CouponID: c.ID, CouponUID: c.UID, Epoch: v.Epoch, FirstSerial: v.Serial - won + 1,
			IssuedAt: v.Now, ExpiresAt: expiresAt, Users: firstNotHeld(call.Users, v.Held, int(won)),
		}
	}
	return v
}

func firstNotHeld(users []string, held []issuance.Held, n int) []string {
	first := make([]string, 0, n)
	for i := 0; i < len(users) && len(first) < n; i++ {
		if len(held) > 0 && held[0].Index == i {
			held = held[1:]
		} else {
			first = append(first, users[i])
		}
	}
	return first
}
