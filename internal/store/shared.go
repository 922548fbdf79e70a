package store

import (
	"coupond/internal/pace"
	"coupond/issuance"
)

// maxShared is the most callers that share one query or transaction.
const maxShared = 256

// sharedCalls are the queries and transactions that callers share when they arrive together:
// a crowd's requests, coupons that are created in bulk, and the recoveries after Redis restarts.
type sharedCalls struct {
	holdings    *pace.Coalescer[struct{}, userKey, issuance.Holding]
	transitions *pace.Coalescer[struct{}, issuance.Event, transitioned]
	creations   *pace.Coalescer[struct{}, issuance.Terms, creation]
	epochs      *pace.Coalescer[epochColumn, epochChange, couponResult]
	coupons     *pace.Coalescer[struct{}, int64, couponResult]
	rowCounts   *pace.Coalescer[struct{}, int64, RowCount]
	fewHoldings *pace.Coalescer[struct{}, int64, []issuance.Holding]
}

// newSharedCalls keeps their timeouts short, since a silent connection holds up every caller
// behind it. Only a change of epochs has to outlast the locks of a frozen instance.
func newSharedCalls(s *Store) sharedCalls {
	return sharedCalls{
		holdings:    pace.NewCoalescer(maxShared, issuance.ClaimWait, s.readHoldings),
		transitions: pace.NewCoalescer(maxShared, issuance.ClaimWait, s.transitionTogether),
		creations:   pace.NewCoalescer(maxShared, issuance.ClaimWait, s.createTogether),
		epochs:      pace.NewCoalescer(maxShared, issuance.StoreTimeout, s.changeEpochsTogether),
		coupons:     pace.NewCoalescer(maxShared, issuance.ClaimWait, s.readCoupons),
		rowCounts:   pace.NewCoalescer(maxShared, issuance.ClaimWait, s.readRowCounts),
		fewHoldings: pace.NewCoalescer(maxShared, issuance.ClaimWait, s.readFewHoldings),
	}
}
