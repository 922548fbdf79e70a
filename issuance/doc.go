// Package issuance holds coupond's domain types and the path of a claim. It imports
// nothing else of the project.
//
// A [Coupon] is an offer with a stock and a window. A claim is one user's
// request for it, and an [Issuance] is a claim that won. The [Gate] decides
// claims and records the winners of each call as an [Entry] in its ledger. A
// [Queue] carries entries to the store, which is the lasting record.
//
// [Service] ties these together: it batches claims, reserves queue slots, calls
// the gate, queues the winners, and answers once they are durable.
package issuance
