package pace

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"coupond/issuance"
)

// doubler takes a second to double its inputs, and notes the size of each call.
func doubler(sizes *[]int) *Coalescer[string, int, int] {
	return NewCoalescer(3, time.Minute, func(ctx context.Context, _ string, ins []int) (outs []int, _ error) {
		*sizes = append(*sizes, len(ins))
		for _, in := range ins {
			outs = append(outs, 2*in)
		}
		return outs, Sleep(ctx, time.Second)
	})
}

func TestCallersWhoArriveDuringACallShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		c := doubler(&sizes)
		var callers sync.WaitGroup
		for in := range 6 {
			callers.Go(func() {
				out, err := c.Read(t.Context(), "key", in)
				assert.NoError(t, err)
				assert.Equal(t, 2*in, out)
			})
			synctest.Wait()
		}
		callers.Wait()
		assert.Equal(t, []int{1, 3, 2}, sizes)
	})
}

func TestCallerWhoGivesUpIsToldWhetherItsCallBegan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		c := doubler(&sizes)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		for _, want := range []issuance.Code{issuance.OutcomeUnknown, issuance.Unavailable} {
			go func() {
				_, err := c.Change(ctx, "key", 1)
				assert.Equal(t, want, issuance.CodeOf(err))
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		assert.Equal(t, []int{1}, sizes, "the second was never sent")
	})
}
