package bench

import (
	"context"
	"fmt"
)

// auditedHolders is the size at which an audit's time has a target.
const auditedHolders = 300_000

// audits times a live audit, and again when the coupon has grown to the trial's holders.
func (s *session) audits(ctx context.Context) (figures, error) {
	coupon, err := s.createOne(ctx, endlessStock)
	if err != nil {
		return nil, err
	}
	f, err := s.growAndAudit(ctx, coupon, 0, auditedHolders)
	if err != nil || s.trial.holders <= auditedHolders {
		return f, err
	}
	large, err := s.growAndAudit(ctx, coupon, auditedHolders, s.trial.holders)
	if err != nil {
		return nil, err
	}
	f[colLargeSeconds] = large[colSeconds]
	f[colCostGrowth] = (large[colSeconds] / float64(s.trial.holders)) / (f[colSeconds] / auditedHolders)
	return f, nil
}

// growAndAudit brings a coupon from one number of holders to another, and times its audit.
func (s *session) growAndAudit(ctx context.Context, coupon, from, holders int64) (figures, error) {
	if err := s.fill(ctx, coupon, s.rig.crowd(), holders-from); err != nil {
		return nil, err
	}
	if err := s.awaitEmptyQueue(ctx); err != nil {
		return nil, err
	}
	s.rig.logf("auditing %s holders", grouped(holders))
	m := s.newMeter()
	m.start(ctx)
	seconds, err := medianSeconds(s.trial.rounds, func() error {
		report, err := s.admin.Audit(ctx, coupon)
		if err == nil && (!report.OK || report.Holders != holders || report.Rows != holders) {
			err = fmt.Errorf("the audit of %d holders reported %+v", holders, report)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	f, err := m.stop(int64(s.trial.rounds) * holders)
	f[colSeconds] = seconds
	return f, err
}
