package writer

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestACopyOfAWinThatNoQueueHasGetsItsRowInAnyEpoch(t *testing.T) {
	r := newRig(t)
	copies := NewCopies(r.writer)
	shown := []issuance.Issuance{{CouponID: r.coupon.ID, UserID: "reply lost", Serial: 1, IssuedAt: 1_800_000_000_000}}
	var done atomic.Int64
	for range 2 {
		require.True(t, copies.Keep(r.coupon, r.coupon.Epoch, shown, func() { done.Add(1) }))
	}
	assert.Equal(t, int64(1), done.Load(), "one call stays in flight for both")
	_, err := r.store.RaiseEpoch(t.Context(), r.coupon.ID, 0)
	require.NoError(t, err)

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, copies.Run(ctx)) })
	defer running.Wait()
	defer stop()
	require.Eventually(t, func() bool { return done.Load() == 2 }, time.Minute, time.Millisecond)
	row, err := r.store.Holding(t.Context(), r.coupon.ID, "reply lost")
	require.NoError(t, err)
	assert.Equal(t, shown[0], row.Issuance)
}
