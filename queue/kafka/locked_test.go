package kafka

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"coupond/issuance"
)

func TestAPartitionIsWrittenPastALockedCouponButNotMarkedPastIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	locked := entry(1, 1)
	locked.CouponID = 77
	r.inject(0, Encode(r.cfg.Deployment, entry(0, 1)), Encode(r.cfg.Deployment, locked), Encode(r.cfg.Deployment, entry(2, 1)))
	stop := r.consume(writerFunc(func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
		if slices.ContainsFunc(entries, func(e *issuance.Entry) bool { return e.CouponID == locked.CouponID }) {
			return nil, issuance.ErrLocked
		}
		return r.store.Write(ctx, entries)
	}))
	r.eventually(func() bool { return len(r.store.written()) == 2 })
	stop()
	assert.EqualValues(t, 2, r.lag())
}
