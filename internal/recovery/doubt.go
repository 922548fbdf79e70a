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
// hold's revision, or 0. Info is the gate as the recovery found it.
func (r *Reconciler) holdIfInDoubt(ctx context.Context, marks []store.Instance, home issuance.Text, c *issuance.Coupon, info gate.Info) (revision int64, _ error) {
	// Under commit an instance shows no win that the store lacks.
	marks = slices.DeleteFunc(marks, func(mark store.Instance) bool { return mark.Excused || ranAt(redisconn.Commit)(mark) })
	if len(marks) == 0 || c.LoadedEpoch == 0 {
		return 0, nil
	}
	loss, err := r.signOfLoss(ctx, c, info, home, slices.ContainsFunc(marks, ranAt(redisconn.Memory)))
	if loss == "" || err != nil {
		return 0, err
	}

	gone := "instance " + marks[0].ID
	if marks[0].ID == store.ForgottenTopic {
		gone = "a Kafka topic"
	}
	reason := fmt.Sprintf("wins may be lost: %s was gone before its last wins were known to be stored, and the gate of coupon %d %s", gone, c.ID, loss)
	revision, err = inTime(ctx, func(ctx context.Context) (int64, error) { return r.cfg.Store.PlaceHold(ctx, reason) })
	if err != nil {
		return 0, err
	}
	r.cfg.Log.Error("a coupon may have lost wins", "coupon", c.ID, "reason", reason)
	return revision, r.cfg.Member.Announce(ctx, revision)
}

// signOfLoss says what shows that a gate has lost data, or "" if nothing does. InMemory
// says that wins were shown which only Redis's memory had.
func (r *Reconciler) signOfLoss(ctx context.Context, c *issuance.Coupon, info gate.Info, home issuance.Text, inMemory bool) (string, error) {
	const behind = "has gone back, as in an old snapshot"
	storedSerial, err := r.highestSerial(ctx, c.ID)
	switch {
	case err != nil:
		return "", err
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
	rewound, err := inTime(ctx, Watermark{Gate: r.cfg.Gate, Store: r.cfg.Store}.isRewound)
	if rewound {
		return behind, nil
	}
	return "", err
}

func ranAt(level redisconn.Durability) func(store.Instance) bool {
	return func(i store.Instance) bool { return i.Durability == string(level) }
}
