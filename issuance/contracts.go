package issuance

import (
	"context"
	"errors"
	"time"
)

// MaxBatch is the most claims that one gate call decides.
const MaxBatch = 512

// Call is one batch of claims for one coupon, in order of arrival.
type Call struct {
	Coupon *Coupon
	Users  []string
	// Slots is how many of them may win.
	Slots int
	// Revision is the one that the instance has seen. A gate lets nobody win through an
	// instance that has missed the gate's recovery, or its own eviction.
	Revision int64
}

// Verdict is the gate's answer to a [Call].
type Verdict struct {
	// Outcomes has one for each claim, in order.
	Outcomes []Outcome
	// Winners is the call's ledger entry, or nil if nobody won.
	Winners *Entry
	// Now is the gate's clock. Epoch and Serial are how far it has got. For a freed
	// coupon, Serial is how many rows the store has ever had.
	Now           Instant
	Epoch, Serial int64
	// Durable says that Redis holds the pending issuances as firmly as was asked. If
	// not, they are shown only once the store has them.
	Durable bool
	// NeedsRepair says that the gate is closed, or has missed an edit.
	NeedsRepair bool
}

// Gate decides claims.
type Gate interface {
	// Decide returns by the context's deadline. Its error has the code
	// [OutcomeUnknown] if the call may have run; after any other, nothing was taken.
	Decide(ctx context.Context, call Call) (Verdict, error)
}

// Queue carries entries to the store, at least once. Package queuetest checks an
// implementation against this contract.
type Queue interface {
	// Put never blocks and never fails, provided that the issuances not yet done
	// fit the capacity that the queue was made with, as the service's slots ensure.
	//
	// It calls done once, when the backend has the entry for good, however long an
	// outage delays that. Stored is true if every row is committed by then. Done
	// must not block.
	Put(entry *Entry, done func(stored bool))
	// Run carries entries until ctx ends, and then returns promptly. What it still
	// holds is left to the ledger, so a caller that wants a drain waits for every
	// done first.
	Run(ctx context.Context) error
}

// Writer is where a [Queue] ends.
type Writer interface {
	// Write stores the entries, parks what the store must refuse, and confirms the
	// rest to the ledger. It outlasts outages, and fails only when ctx ends or with
	// [ErrLocked]. It returns a result for each entry, and is safe to repeat and to
	// call concurrently.
	Write(ctx context.Context, entries []*Entry) ([]WriteResult, error)
}

// ErrLocked means that nothing was written, because another transaction in the store,
// such as a report's, has kept a lock that the write needs.
var ErrLocked = errors.New("another transaction in MySQL holds a lock on the coupon's rows")

// WriteRows is how many issuances a queue gathers for one [Writer.Write] when it
// has a backlog. It may go over by one entry.
const WriteRows = 4096

// SoldOutCache remembers the coupons that are sold out or freed, so that the crowd
// which comes too late need not reach the gate or the store.
type SoldOutCache interface {
	// Refusal returns [SoldOut] or [Ended] if that is certainly the answer, and otherwise "".
	Refusal(couponID int64, user string) Code
	// Learn is told the verdict of each call, and when the call was sent.
	Learn(c *Coupon, v Verdict, sent time.Time)
}

// InFlight tracks one gate call, so that a recovery can wait for its winners.
type InFlight struct {
	// Coupon is as the instance knows it now, with its latest epoch.
	Coupon *Coupon
	// Revision is the one that the instance has seen.
	Revision int64
	// MayWin is false while the instance may have missed a recovery, and on hold.
	MayWin bool
	// OnHold says that the deployment is known to be on hold.
	OnHold bool
	// Done is called once the call has ended and the queue's backend has its winners.
	Done func()
}
