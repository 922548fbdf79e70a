package gate

import (
	"context"
	"fmt"

	"coupond/internal/gate/redisconn"
	"coupond/internal/pace"
	"coupond/issuance"
)

var claimScript = newScript[claimArgs, claimReply]("claim")

type claimArgs struct {
	Slots    int64 `lua:"slots"`
	Revision int64 `lua:"revision"`
	// Touch has the script write something whenever it shows a pending holder. WAIT
	// covers only what went before this connection's last write.
	Touch bool     `lua:"touch"`
	Users []string `lua:"users"`
}

type claimReply struct {
	// Results has one for each user.
	Results []string `lua:"results"`
	Open    bool     `lua:"open"`
	// Changing says that the gate is locked for a short change, and decided nothing.
	Changing bool             `lua:"changing"`
	Now      issuance.Instant `lua:"now"`
	Epoch    int64            `lua:"epoch"`
	// The Won winners have the serials up to Serial, and expire at ExpiresAt.
	Serial    int64            `lua:"serial"`
	Won       int64            `lua:"won"`
	ExpiresAt issuance.Instant `lua:"expires_at"`
	StartsAt  issuance.Instant `lua:"starts_at"`
	// PendingFrom, if not 0, is the serial from which holders may still lack a row.
	PendingFrom int64 `lua:"pending_from"`
	Version     int64 `lua:"version"`
	Total       int64 `lua:"total"`
}

// Decide implements [issuance.Gate]. It waits out a locked change.
func (g *Gate) Decide(ctx context.Context, call issuance.Call) (issuance.Verdict, error) {
	args := claimArgs{
		Slots: int64(call.Slots), Revision: call.Revision, Touch: g.cfg.Durability == redisconn.Replica, Users: call.Users,
	}
	var reply claimReply
	var sent *scriptCall
	err := pace.Until(ctx, func() (bool, error) {
		sent = claimScript.start(ctx, g, call.Coupon, args, &reply)
		if err := sent.wait(ctx); err != nil {
			return false, err
		}
		return !reply.Changing, nil
	})
	if err != nil {
		return issuance.Verdict{}, err
	}
	g.see(call.Coupon.ID, position{reply.Epoch, reply.Serial})
	verdict, err := reply.verdict(call)
	if err != nil {
		return issuance.Verdict{}, issuance.Unknown(err)
	}
	verdict.Durable = sent.durable
	return verdict, nil
}

func (r *claimReply) verdict(call issuance.Call) (issuance.Verdict, error) {
	if len(r.Results) != len(call.Users) {
		return issuance.Verdict{}, fmt.Errorf("redis: %d results for %d claims", len(r.Results), len(call.Users))
	}
	c := call.Coupon
	v := issuance.Verdict{
		Outcomes: make([]issuance.Outcome, len(call.Users)), Now: r.Now, Epoch: r.Epoch, Serial: r.Serial,
		NeedsRepair: !r.Open || lacksTerms(c, r.Version, r.Total),
	}
	if r.Won > 0 {
		v.Winners = &issuance.Entry{
			CouponID: c.ID, CouponUID: c.UID, Epoch: r.Epoch, FirstSerial: r.Serial - r.Won + 1,
			IssuedAt: r.Now, ExpiresAt: r.ExpiresAt, Users: make([]string, 0, r.Won),
		}
	}
	for i, result := range r.Results {
		user, outcome := call.Users[i], &v.Outcomes[i]
		switch code := issuance.Code(result); {
		case isHolderValue(result):
			held, err := parseHolder(c.ID, user, result)
			if err != nil {
				return issuance.Verdict{}, err
			}
			*outcome = held.outcome(r.PendingFrom)
		case code == issuance.Issued:
			*outcome = issuance.Outcome{Code: code, Issuance: v.Winners.Add(user), Pending: true}
		case code == issuance.NotStarted:
			*outcome = issuance.Outcome{Code: code, OpensIn: r.StartsAt.Sub(r.Now)}
		default:
			outcome.Code = code
		}
	}
	return v, nil
}
