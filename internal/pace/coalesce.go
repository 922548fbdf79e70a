package pace

import (
	"context"
	"sync/atomic"
	"time"

	"coupond/issuance"
)

// Coalescer lets callers who arrive together share one call to a server. A lone caller
// goes at once, and those who arrive meanwhile go together next. Each key has one call
// under way at most, so a crowd costs the server one connection.
//
// A caller is only ever served by a call that begins after it has asked, so what it
// reads is as fresh as a call of its own would be.
type Coalescer[K comparable, In, Out any] struct {
	timeout time.Duration
	call    func(context.Context, K, []In) ([]Out, error)
	batcher issuance.Batcher[K, *share[In, Out]]
}

// share is one caller's part of a call.
type share[In, Out any] struct {
	in In
	// taken is set by whoever comes first: the call, or the caller who gives up.
	taken atomic.Bool
	// leave tells the call that has taken it of the caller giving up.
	leave func()
	// done is closed once out and err are set.
	done chan struct{}
	out  Out
	err  error
}

// NewCoalescer returns a coalescer of up to limit callers a call. Call returns an output
// for each input, in order, or an error for them all. It is given up on after timeout, or
// once all of its callers have given up.
func NewCoalescer[K comparable, In, Out any](limit int, timeout time.Duration, call func(context.Context, K, []In) ([]Out, error)) *Coalescer[K, In, Out] {
	c := &Coalescer[K, In, Out]{timeout: timeout, call: call}
	c.batcher.Limit = limit
	c.batcher.Size = func(*share[In, Out]) int { return 1 }
	c.batcher.Handle = c.serve
	return c
}

// Change waits for the output of a call that changes something. If ctx ends once the call
// has begun, the call may go on, and the error has the code [issuance.OutcomeUnknown].
func (c *Coalescer[K, In, Out]) Change(ctx context.Context, key K, in In) (out Out, _ error) {
	s := &share[In, Out]{in: in, done: make(chan struct{})}
	c.batcher.Add(key, s)
	select {
	case <-s.done:
		return s.out, s.err
	case <-ctx.Done():
	}
	if s.taken.CompareAndSwap(false, true) {
		return out, context.Cause(ctx)
	}
	s.leave()
	return out, issuance.Unknown(context.Cause(ctx))
}

// Read is [Coalescer.Change] for a call that changes nothing, and so leaves no doubt.
func (c *Coalescer[K, In, Out]) Read(ctx context.Context, key K, in In) (Out, error) {
	out, err := c.Change(ctx, key, in)
	return out, issuance.NotChanged(err)
}

func (c *Coalescer[K, In, Out]) serve(key K, shares []*share[In, Out]) {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	var left atomic.Int64
	leave := func() {
		if left.Add(1) == int64(len(shares)) {
			cancel()
		}
	}
	waiting, ins := shares[:0], make([]In, 0, len(shares))
	for _, s := range shares {
		s.leave = leave
		if s.taken.CompareAndSwap(false, true) {
			waiting, ins = append(waiting, s), append(ins, s.in)
		} else {
			leave()
		}
	}
	if len(waiting) == 0 {
		return
	}
	outs, err := c.call(ctx, key, ins)
	for i, s := range waiting {
		if s.err = err; err == nil {
			s.out = outs[i]
		}
		close(s.done)
	}
}
