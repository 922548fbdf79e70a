package recovery

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/issuance"
)

// keepLocked renews a lock's lease while work runs. If a renewal fails, work's
// context ends. No renewal is under way once it returns.
func keepLocked(ctx context.Context, lock *gate.Lock, work func(context.Context) error) error {
	ctx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	renewing, stopRenewing := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for pace.Sleep(renewing, issuance.LockLease/4) == nil {
			if err := lock.Renew(ctx); err != nil {
				lose(err)
			}
		}
	})
	err := work(ctx)
	stopRenewing()
	renewer.Wait()
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w: %v", err, context.Cause(ctx)) //nolint:errorlint // the cause must not change the error's code
	}
	return err
}
