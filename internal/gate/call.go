package gate

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"coupond/issuance"
)

// scriptCall is one run of a script. It is sent at most once.
type scriptCall struct {
	script *redis.Script
	keys   []string
	// args[0] is left for the link, which knows the server's identity.
	args []any
	// shows, if set, reads the reply and says whether it must be made durable.
	shows func(*reply) bool

	// taken is won either by the link, to send, or by the caller, to give up.
	taken   atomic.Bool
	done    chan struct{}
	reply   reply
	durable bool
	err     error
}

// refusedWhole are the errors that Redis gives before a script has written.
var refusedWhole = []string{
	"OOM", "READONLY", "MISCONF", "NOREPLICAS", "LOADING", "BUSY", "MASTERDOWN",
	"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN",
}

// read takes in the result of the call's command.
func (e *scriptCall) read(cmd *redis.Cmd) {
	value, err := cmd.Result()
	list, isList := value.([]any)
	// go-redis copies a connection's error onto the whole pipeline, and a reply that
	// did arrive is the truth. One that was cut short is a nil list.
	switch {
	case isList && list != nil:
		e.reply.values = list
	case err == nil:
		e.reply.values = []any{value}
	case slices.ContainsFunc(refusedWhole, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) }):
		e.err = fmt.Errorf("redis: %w", err)
	default:
		e.err = issuance.Unknown(fmt.Errorf("redis: %w", err))
	}
}

// wait returns the reply. Its error is [issuance.OutcomeUnknown] if the script
// may have run.
func (e *scriptCall) wait(ctx context.Context) (*reply, error) {
	select {
	case <-e.done:
		return &e.reply, e.err
	case <-ctx.Done():
	}
	err := fmt.Errorf("redis: %w", ctx.Err())
	if e.taken.CompareAndSwap(false, true) {
		return nil, err
	}
	return nil, issuance.Unknown(err)
}
