package issuance

import "context"

// MaxBatch is the most claims that one gate call decides.
const MaxBatch = 512

// Call is one batch of claims for one coupon, in order of arrival.
type Call struct {
	Coupon *Coupon
	Users  []string
	// Slots is how many of them may win.
	Slots int
	// ByUsers says that users made the claims themselves, not a backend for them.
	ByUsers bool
}

// Held is a claim of a [Call] whose user has an issuance already.
type Held struct {
	// Index is the claim's place in the call.
	Index int
	Issuance
	// Pending says that the store may not have the issuance yet.
	Pending bool
}

// Verdict is the gate's answer to a [Call]. Of the claims that are not Held, the
// first are the winners, and the rest share one refusal.
type Verdict struct {
	Now Instant
	// Epoch and Serial are how far the gate has got.
	Epoch, Serial int64
	// Held is in the order of the call.
	Held []Held
	// Winners is nil if nobody won.
	Winners *Entry
	Refusal Code
	// StartsAt is when a coupon that is [NotStarted] opens.
	StartsAt Instant
	// Durable says that Redis holds the winners and the pending holders as firmly
	// as was asked. If not, they are shown only once the store has them.
	Durable bool
	// NeedsRepair says that the gate is closed, or is behind on an edit.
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

// Writer puts entries in the store.
type Writer interface {
	// Write stores the entries, parks what the store must refuse, and confirms the
	// rest to the ledger. It outlasts outages, and fails only when ctx ends. It
	// returns a result for each entry, and is safe to repeat and to call concurrently.
	Write(ctx context.Context, entries []*Entry) ([]WriteResult, error)
}

// WriteRows is how many issuances a queue gathers for one [Writer.Write] when it
// has a backlog. It may go over by one entry.
const WriteRows = 4096
