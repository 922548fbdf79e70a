package cluster

import (
	"context"

	"coupond/issuance"
)

const (
	// pollPage is how many changed coupons one query reads.
	pollPage = 500
	// recentlyFreed is how many revisions back a new instance still reads freed coupons.
	// Whoever freed them may have died before deleting their gates.
	recentlyFreed = 100
)

// poll brings the cache up to date.
func (m *Member) poll(ctx context.Context) error {
	head, err := m.cfg.Store.Head(ctx)
	if err != nil {
		return err
	}
	isFirst := m.polled.Deployment == ""
	if head.Deployment != m.cfg.Store.Deployment || !isFirst && head.Restores != m.polled.Restores {
		return ErrReplaced
	}
	from := m.polled.Revision
	if head.Revision < from {
		// A write tells a store that has gone back from a read that was merely stale.
		if _, err := m.cfg.Store.Tick(ctx, 0); err != nil {
			return err
		}
		m.cfg.Log.Error("the store has lost commits; reading every coupon again", "revision", head.Revision, "had", from)
		from = 0
	}
	if err := m.readChanged(ctx, from, head.Revision); err != nil {
		return err
	}
	m.logHold(m.putHead(head), head.Hold)
	m.polled = head
	m.inFlight.see(head.Revision)
	return nil
}

// readChanged puts in the cache the coupons that changed after one revision, at least up
// to another.
func (m *Member) readChanged(ctx context.Context, from, to int64) error {
	var skipFreed int64
	if from == 0 {
		skipFreed = to - recentlyFreed
	}
	for from < to {
		changed, err := m.cfg.Store.ChangedSince(ctx, from, skipFreed, pollPage)
		if err != nil {
			return err
		}
		m.put(changed)
		m.inFlight.overtake(changed)
		if len(changed) < pollPage {
			break
		}
		from = changed[len(changed)-1].Revision
	}
	return nil
}

func (m *Member) logHold(before, now issuance.Hold) {
	switch {
	case now.ID == before.ID:
	case now.Stands():
		m.cfg.Log.Error("on hold: nothing is sold until `coupond resume`", "hold", now.ID, "reason", now.Reason)
	default:
		m.cfg.Log.Info("the hold is lifted", "hold", before.ID)
	}
}
