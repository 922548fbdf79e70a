package recovery

import (
	"context"
	"sync"

	"coupond/internal/store"
)

// Together these take half of a pool of connections at most.
const (
	// commonTurns is how many recoveries of any coupon may have a turn at once.
	commonTurns = store.PoolSize / 4
	// reservedTurns is how many more may, whose coupon a request is waiting for.
	reservedTurns = store.PoolSize / 4
)

// Writing a ledger of up to shortLedger issuances is mostly waiting for Redis, so shortTurns
// may do that at once. A restart in mid-drop can leave thousands of coupons with one.
const (
	shortLedger = 64
	shortTurns  = 64
)

// rowTurns limits the recoveries that read or write a coupon's rows by themselves. Each takes
// a connection, and memory for a chunk or two.
type rowTurns struct {
	common, reserved chan struct{}

	mu sync.Mutex
	// waiting has a channel for each coupon in line, which is closed to promote it.
	waiting map[int64]chan struct{}
}

func newRowTurns(common int) *rowTurns {
	return &rowTurns{
		common: make(chan struct{}, common), reserved: make(chan struct{}, reservedTurns), waiting: map[int64]chan struct{}{},
	}
}

// take runs work once it is the coupon's turn.
func (t *rowTurns) take(ctx context.Context, id int64, work func() error) error {
	turn, err := t.await(ctx, id)
	if err != nil {
		return err
	}
	defer func() { <-turn }()
	return work()
}

func (t *rowTurns) await(ctx context.Context, id int64) (turn chan struct{}, _ error) {
	promoted := make(chan struct{})
	t.mu.Lock()
	t.waiting[id] = promoted
	t.mu.Unlock()
	defer t.promote(id) // which takes it off the list

	var reserved chan struct{} // nil, and so never ready, until the coupon is promoted
	for {
		select {
		case t.common <- struct{}{}:
			return t.common, nil
		case reserved <- struct{}{}:
			return reserved, nil
		case <-promoted:
			reserved, promoted = t.reserved, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// promote lets a coupon that is in line have a reserved turn, so that its users do not wait
// for all those that only the scan has asked for.
func (t *rowTurns) promote(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if promoted := t.waiting[id]; promoted != nil {
		close(promoted)
		delete(t.waiting, id)
	}
}
