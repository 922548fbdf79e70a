package writer

import (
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

	runCopies(t, copies)
	require.Eventually(t, func() bool { return done.Load() == 2 }, time.Minute, time.Millisecond)
	row, err := r.store.Holding(t.Context(), r.coupon.ID, "reply lost")
	require.NoError(t, err)
	assert.Equal(t, shown[0], row.Issuance)
}

func TestCopiesOfALockedCouponHoldUpNoOthers(t *testing.T) {
	r := newRig(t)
	locked, _, err := r.store.Create(t.Context(), r.coupon.Terms)
	require.NoError(t, err)
	report := r.database.DB.MustBegin()
	defer func() { _ = report.Rollback() }()
	report.MustExec("SELECT id FROM coupons WHERE id = ? FOR UPDATE", locked.ID)

	copies := NewCopies(r.writer)
	done := make(chan int64, 2)
	for _, c := range []*issuance.Coupon{locked.Coupon, r.coupon} {
		shown := []issuance.Issuance{{CouponID: c.ID, UserID: "ann", Serial: 1, IssuedAt: 1_800_000_000_000}}
		require.True(t, copies.Keep(c, c.Epoch, shown, func() { done <- c.ID }))
	}
	runCopies(t, copies)
	require.Eventually(t, func() bool { return len(done) == 1 }, time.Minute, time.Millisecond)
	assert.Equal(t, r.coupon.ID, <-done)
	require.NoError(t, report.Rollback())
	require.Eventually(t, func() bool { return len(done) == 1 }, time.Minute, time.Millisecond)
}

func runCopies(t *testing.T, copies *Copies) {
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, copies.Run(t.Context())) })
	t.Cleanup(running.Wait)
}
