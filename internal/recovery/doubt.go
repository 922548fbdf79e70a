package recovery

import (
	"context"
	"fmt"
	"slices"

	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
	"coupond/issuance"
)

// holdIfInDoubt puts the deployment on hold if a gate may have lost wins of which no
// running instance has a copy: the gate has lost data, and a mark stands. It returns the
// hold's revision, or 0. Info is the gate as the recovery found it, and storedSerial
// the highest that a row has.
func (r *Reconciler) holdIfInDoubt(ctx context.Context, marks []store.Instance, home issuance.Text, c *issuance.Coupon, info gate.Info, storedSerial int64) (revision int64, _ error) {
	// Under commit an instance shows no win that the store lacks.
	marks = slices.DeleteFunc(marks, func(mark store.Instance) bool { return mark.Excused || ranAt(redisconn.Commit)(mark) })
	if len(marks) == 0 || c.LoadedEpoch == 0 {
		return 0, nil
	}
	loss, err := r.signOfLoss(ctx, c, info, storedSerial, home, slices.ContainsFunc(marks, ranAt(redisconn.Memory)))
	if loss == "" || err != nil {
		return 0, err
	}

	gone := "instance " + marks[0].ID
	if marks[0].ID == store.ForgottenTopic {
		gone = "a Kafka topic"
	}
	reason := fmt.Sprintf("wins may be lost: %s was gone before its last wins were known to be stored, and the gate of coupon %d %s", gone, c.ID, loss)
	revision, err = r.holds.Change(ctx, struct{}{}, doubt{c.ID, reason})
	if err != nil {
		return 0, err
	}
	return revision, r.cfg.Member.Announce(ctx, revision)
}

// doubt is a coupon that may have lost wins, and why.
type doubt struct {
	couponID int64
	reason   string
}

// placeHold places one hold, and logs one line, for the coupons that are found in doubt together.
func (r *Reconciler) placeHold(ctx context.Context, _ struct{}, doubts []doubt) (revisions []int64, _ error) {
	revision, err := r.cfg.Store.PlaceHold(ctx, doubts[0].reason)
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(doubts))
	for i, d := range doubts {
		ids[i] = d.couponID
	}
	r.cfg.Log.Error("coupons may have lost wins", "coupons", ids, "reason", doubts[0].reason)
	return slices.Repeat([]int64{revision}, len(doubts)), nil
}

// signOfLoss says what shows that a gate has lost data, or "" if nothing does. InMemory
// says that wins were shown which only Redis's memory had.
func (r *Reconciler) signOfLoss(ctx context.Context, c *issuance.Coupon, info gate.Info, storedSerial int64, home issuance.Text, inMemory bool) (string, error) {
	const behind = "has gone back, as in an old snapshot"
	switch {
	case info.SavedSerial >= storedSerial:
		return "", nil // an earlier recovery got past this check, and then took the gate apart
	case !info.HasLedger || info.Holders != info.Count:
		return "has lost its keys, as after a flush or on another Redis", nil
	case info.Serial < storedSerial || info.Epoch < c.LoadedEpoch || r.cfg.Gate.HasGoneBack(c.ID, info):
		return behind, nil
	case c.Home == home:
		return "", nil // Redis has been neither restarted nor failed over
	case inMemory:
		return "has been restarted or failed over under --durability=memory", nil
	case !r.cfg.Gate.IsBesideWatermark(c):
		return "", nil
	}
	rewound, err := r.rewound.Read(ctx)
	if rewound {
		return behind, nil
	}
	return "", err
}

func ranAt(level redisconn.Durability) func(store.Instance) bool {
	return func(i store.Instance) bool { return i.Durability == string(level) }
}
