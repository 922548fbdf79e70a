package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"coupond/issuance"
)

// scriptCall is one run of a script. It is sent at most once, because a second run
// would hide that the first may have made winners.
type scriptCall struct {
	script   *redis.Script
	couponID int64
	keys     [3]string
	args     []any
	// reply points to the script's reply struct.
	reply any

	// taken is set by whoever comes first: the pipeline, to send the call, or its
	// caller, to give it up.
	taken atomic.Bool
	// done is closed once reply, durable and err are set.
	done    chan struct{}
	durable bool
	err     error
}

// notRunPrefixes are the errors that Redis gives before a script has written anything.
var notRunPrefixes = []string{
	"OOM", "READONLY", "MISCONF", "NOREPLICAS", "LOADING", "BUSY", "MASTERDOWN",
	"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN",
}

// readResult decodes the call's part of a reply: a list of values, or the text of an error.
func (call *scriptCall) readResult(result any) error {
	if text, failed := result.(string); failed {
		return scriptError(errors.New(text))
	}
	values, _ := result.([]any)
	if err := decodeReply(values, call.reply); err != nil {
		return scriptError(err)
	}
	return nil
}

// scriptError gives an error the code [issuance.OutcomeUnknown], unless it shows that
// nothing was written.
func scriptError(err error) error {
	text := strings.TrimPrefix(err.Error(), "ERR ")
	if slices.ContainsFunc(notRunPrefixes, func(prefix string) bool {
		// Redis 6 puts its own words before the error of a command inside a script.
		return strings.HasPrefix(text, prefix+" ") || strings.Contains(text, ": -"+prefix+" ")
	}) {
		return fmt.Errorf("redis: %w", err)
	}
	return issuance.Unknown(fmt.Errorf("redis: %w", err))
}

// showsPending reports whether the reply shows an issuance that the store may lack.
func (call *scriptCall) showsPending() bool {
	claims, ok := call.reply.(*claimReply)
	return ok && call.err == nil && (claims.Won > 0 || claims.PendingFrom > 0)
}

// wait waits for the reply. Its error has the code [issuance.OutcomeUnknown] if the
// script may have run.
func (call *scriptCall) wait(ctx context.Context) error {
	select {
	case <-call.done:
		return call.err
	case <-ctx.Done():
	}
	err := fmt.Errorf("redis: %w", ctx.Err())
	if call.taken.CompareAndSwap(false, true) {
		return err
	}
	return issuance.Unknown(err)
}
