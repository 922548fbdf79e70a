package recovery

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestTurnsAreBoundedAndAPromotedCouponPassesTheLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const coupons = 100
		ctx, end := context.WithCancel(t.Context())
		defer end()
		turns := newRowTurns(commonTurns)
		var working, latest atomic.Int64
		for id := range int64(coupons) {
			go func() {
				_ = turns.take(ctx, id, func() error {
					working.Add(1)
					latest.Store(id)
					<-ctx.Done()
					return nil
				})
			}()
			synctest.Wait()
		}
		assert.EqualValues(t, commonTurns, working.Load())

		turns.promote(coupons - 1)
		synctest.Wait()
		assert.EqualValues(t, coupons-1, latest.Load())

		for id := range int64(coupons) {
			turns.promote(id)
		}
		synctest.Wait()
		assert.EqualValues(t, commonTurns+reservedTurns, working.Load())
	})
}
