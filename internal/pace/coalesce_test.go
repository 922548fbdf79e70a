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
		for _, caller := range []struct {
			patience time.Duration
			want     issuance.Code
		}{{2 * time.Millisecond, issuance.OutcomeUnknown}, {time.Millisecond, issuance.Unavailable}} {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), caller.patience)
				defer cancel()
				_, err := c.Change(ctx, "key", 1)
				assert.Equal(t, caller.want, issuance.CodeOf(err))
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		assert.Equal(t, []int{1}, sizes, "the second was never sent")
	})
}

func TestCallEndsWhenItsLastCallerGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ended := make(chan time.Duration, 2)
		c := NewCoalescer(3, time.Hour, func(ctx context.Context, _ string, _ []int) ([]int, error) {
			<-ctx.Done()
			ended <- time.Since(began)
			return nil, ctx.Err()
		})
		// The first has a call to itself, and the others share the next.
		for _, patience := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				_, err := c.Read(ctx, "key", 1)
				assert.Error(t, err)
			}()
			synctest.Wait()
		}
		assert.Equal(t, []time.Duration{time.Second, 3 * time.Second}, []time.Duration{<-ended, <-ended})
	})
}
