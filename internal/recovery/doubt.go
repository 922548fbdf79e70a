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
	storedSerial, err := r.highestSerial(ctx, c.ID)
	if err != nil {
		return 0, err
	}
	hasMoved := c.Home != home && slices.ContainsFunc(marks, ranAt(redisconn.Memory))
	loss := signOfLoss(c, info, storedSerial, hasMoved)
	if loss == "" {
		return 0, nil
	}

	reason := fmt.Sprintf("wins may be lost: instance %s was gone before its last wins were known to be stored, and the gate of coupon %d %s",
		marks[0].ID, c.ID, loss)
	revision, err = inTime(ctx, func(ctx context.Context) (int64, error) { return r.cfg.Store.PlaceHold(ctx, reason) })
	if err != nil {
		return 0, err
	}
	r.cfg.Log.Error("a coupon may have lost wins", "coupon", c.ID, "reason", reason)
	return revision, r.cfg.Member.Announce(ctx, revision)
}

// signOfLoss says what shows that a gate has lost data, or "" if nothing does. HasMoved
// says that Redis was restarted or failed over, and had promised nothing about that.
func signOfLoss(c *issuance.Coupon, info gate.Info, storedSerial int64, hasMoved bool) string {
	const behind = "is behind the store, as in an old snapshot"
	if info.SavedSerial >= 0 {
		// An earlier recovery got past this check, and took the gate apart. Later rows
		// would show that the gate has been open since.
		if info.SavedSerial < storedSerial {
			return behind
		}
		return ""
	}
	switch {
	case !info.HasLedger || info.Holders != info.Count:
		return "has lost its keys, as after a flush or on another Redis"
	case info.Serial < storedSerial || info.Epoch < c.LoadedEpoch:
		return behind
	case hasMoved:
		return "has been restarted or failed over under --durability=memory"
	}
	return ""
}

func ranAt(level redisconn.Durability) func(store.Instance) bool {
	return func(i store.Instance) bool { return i.Durability == string(level) }
}
