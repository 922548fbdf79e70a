package queue_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"coupond/issuance"
	"coupond/queue"
)

const lockedCoupon = 1

// lockingWriter fails a batch that has lockedCoupon in it, until it is unlocked.
type lockingWriter struct {
	unlocked atomic.Bool
	largest  atomic.Int64
}

func (w *lockingWriter) Write(_ context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
	w.largest.Store(max(w.largest.Load(), int64(len(entries))))
	if !w.unlocked.Load() && slices.ContainsFunc(entries, func(e *issuance.Entry) bool { return e.CouponID == lockedCoupon }) {
		return nil, issuance.ErrLocked
	}
	return make([]issuance.WriteResult, len(entries)), nil
}

func TestALockedCouponWaitsAloneAndTakesNoRoomFromTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 2 * issuance.WriteRows
		w := &lockingWriter{}
		q := queue.NewChannel(2*each, 1, time.Millisecond, w)
		go func() { _ = q.Run(t.Context()) }()
		var done [3]atomic.Int64
		for i := range int64(2 * each) {
			id := 1 + i%2
			q.Put(&issuance.Entry{CouponID: id, Users: make([]string, 1)}, func(bool) { done[id].Add(1) })
		}
		time.Sleep(time.Minute)
		assert.Equal(t, []int64{0, each}, []int64{done[1].Load(), done[2].Load()})
		assert.Equal(t, []int{0, each}, []int{q.ExtraSlots(1), q.ExtraSlots(2)})

		w.unlocked.Store(true)
		time.Sleep(time.Minute)
		assert.Equal(t, []int64{each, each}, []int64{done[1].Load(), done[2].Load()})
		assert.Zero(t, q.ExtraSlots(2))
		assert.LessOrEqual(t, w.largest.Load(), int64(issuance.WriteRows))
	})
}
