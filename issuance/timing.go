package issuance

import "time"

// The durations that a claim's deadline and an instance's lease depend on are here,
// and timing_test.go checks how they relate. The others are beside the code that
// uses them.

// A claim's time. Its waits all count from the request's arrival, so that they
// overlap and do not add up.
const (
	// AnswerWithin is the promise: every claim is answered in this time.
	AnswerWithin = 3 * time.Second
	// ClaimWait is when a claim stops waiting for servers. The rest of the time is
	// for a busy process to read the request and send the answer.
	ClaimWait = AnswerWithin - 800*time.Millisecond
	// ShedAfter is when a claim that has not been sent to the gate is refused. Sent
	// any later, it might win and have no time left to hear of it.
	ShedAfter = ClaimWait / 2
	// SlotWait is how long a gate call waits for queue slots that other calls have borrowed.
	SlotWait = AnswerWithin / 12
	// KeyWait is how long a token with an unknown key waits for the issuer's keys.
	KeyWait = AnswerWithin / 6
	// LookupWait is how long a request may take to find its coupon, if a fresh cache
	// does not have it.
	LookupWait = AnswerWithin / 6
	// LockWait is how long, from its start, requests wait for a locked change.
	LockWait = AnswerWithin / 3
	// ChangeTimeout bounds the SQL of a locked change, so that a store which stalls
	// does not keep the gate locked.
	ChangeTimeout = 2 * LockWait
	// RedisTimeout ends a wait on a silent Redis.
	RedisTimeout = AnswerWithin * 2 / 3
	// ReplicaWait is how long an answer waits for Redis's replicas before it waits
	// for the store instead.
	ReplicaWait = AnswerWithin / 12
)

// An instance's time.
const (
	// InstanceLease is how long an instance may be silent before the others go on
	// without it.
	InstanceLease = 5 * time.Second
	// BeatEvery and PollEvery are how often an instance writes its heartbeat, and
	// how often it reads the changed coupons.
	BeatEvery = InstanceLease / 10
	PollEvery = InstanceLease / 50
	// FreshFor is how long the coupon cache is trusted after a poll began. It is
	// therefore also the longest wait for every instance to see a change.
	FreshFor = 4 * PollEvery
	// HeartbeatTimeout bounds one round of beating and polling.
	HeartbeatTimeout = InstanceLease * 2 / 5
	// FrozenAfter is the gap between two such rounds which shows that the process
	// was not running.
	FrozenAfter = InstanceLease * 3 / 5
	// OutageAfter is the gap between two beats that counts as an outage of the store.
	OutageAfter = InstanceLease / 2
	// LockLease is how long a gate's lock lasts unless it is renewed.
	LockLease = InstanceLease * 2 / 5
)

// A row's time.
const (
	// WriteLinger is how long wins gather for one transaction when no answer waits.
	WriteLinger = 200 * time.Millisecond
	// SweepAfter is how long a ledger's oldest entry must stay put before the
	// sweeper takes it to be in no queue.
	SweepAfter = InstanceLease
	// StoreTimeout bounds one call to the store by background work. It outlasts the
	// row locks of a frozen instance, which MySQL frees after an InstanceLease.
	StoreTimeout = InstanceLease * 12 / 5
)
