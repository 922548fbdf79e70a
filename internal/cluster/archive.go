package cluster

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// archiveSize is how many freed coupons, and names of none, an instance remembers.
	archiveSize = 4096
	// archivePace is the least time between two queries for the coupons that requests
	// name, so that SQL calls do not grow with the number of requests.
	archivePace = 25 * time.Millisecond
	// namesPerQuery is the most that one of those queries asks for.
	namesPerQuery = 1000
)

// name is a coupon's ID or its key.
type name struct {
	id  int64
	key issuance.Text
}

// nameOf parses an ID or key. A number that is too large gives the zero name, which is no coupon's.
func nameOf(ref string) name {
	if !issuance.IsNumber(ref) {
		return name{key: issuance.Text(ref)}
	}
	id, err := strconv.ParseInt(ref, 10, 64)
	if err != nil {
		return name{}
	}
	return name{id: id}
}

// archive reads freed coupons from the store when they are asked for, and remembers the
// latest. So however many there are, they cost an instance nothing.
type archive struct {
	store    *store.Store
	searches issuance.Batcher[struct{}, *search]

	mu sync.Mutex
	// recent has nil for a name that no freed coupon has.
	recent *simplelru.LRU[name, *issuance.Coupon]
	// forgotten counts the calls of forget. What was read before one is not remembered.
	forgotten int64
}

type search struct {
	name   name
	done   chan struct{}
	coupon *issuance.Coupon
	err    error
}

func newArchive(s *store.Store) *archive {
	recent, _ := simplelru.NewLRU[name, *issuance.Coupon](archiveSize, nil) // fails only for a size below 1
	a := &archive{store: s, recent: recent}
	a.searches.Limit = namesPerQuery
	a.searches.Size = func(*search) int { return 1 }
	a.searches.Handle = a.searchTogether
	return a
}

// find returns a freed coupon, or [store.ErrNoCoupon].
func (a *archive) find(ctx context.Context, n name, deadline time.Time) (*issuance.Coupon, error) {
	coupon, known := a.get(n)
	if !known {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		s := &search{name: n, done: make(chan struct{})}
		a.searches.Add(struct{}{}, s)
		select {
		case <-s.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if s.err != nil {
			return nil, s.err
		}
		coupon = s.coupon
	}
	if coupon == nil {
		return nil, store.ErrNoCoupon
	}
	return coupon, nil
}

func (a *archive) searchTogether(_ struct{}, searches []*search) {
	names := make([]name, len(searches))
	for i, s := range searches {
		names[i] = s.name
	}
	ctx, cancel := context.WithTimeout(context.Background(), issuance.LookupWait)
	defer cancel()
	found, err := a.getOrLoad(ctx, names)
	for _, s := range searches {
		s.coupon, s.err = found[s.name], err
		close(s.done)
	}
	time.Sleep(archivePace)
}

// getOrLoad returns the freed coupons with the given names, by one query at most.
func (a *archive) getOrLoad(ctx context.Context, names []name) (map[name]*issuance.Coupon, error) {
	found := make(map[name]*issuance.Coupon, len(names))
	var missing []name
	for _, n := range names {
		coupon, known := a.get(n)
		found[n] = coupon
		if !known {
			missing = append(missing, n)
		}
	}
	if len(missing) == 0 {
		return found, nil
	}
	loaded, err := a.load(ctx, missing)
	for _, n := range missing {
		found[n] = loaded[n]
	}
	return found, err
}

func (a *archive) load(ctx context.Context, names []name) (map[name]*issuance.Coupon, error) {
	var ids []int64
	var keys []string
	for _, n := range names {
		if n.key == "" {
			ids = append(ids, n.id)
		} else {
			keys = append(keys, string(n.key))
		}
	}
	a.mu.Lock()
	forgotten := a.forgotten
	a.mu.Unlock()
	rows, err := a.store.FreedCoupons(ctx, ids, keys)
	if err != nil {
		return nil, err
	}
	loaded := map[name]*issuance.Coupon{}
	for _, row := range rows {
		loaded[name{id: row.ID}], loaded[name{key: row.Key}] = row.Coupon, row.Coupon
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.forgotten == forgotten {
		for _, n := range names {
			a.recent.Add(n, loaded[n])
		}
	}
	return loaded, nil
}

func (a *archive) get(n name) (_ *issuance.Coupon, known bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.recent.Get(n)
}

// forget empties the memory, when a freed coupon has come or changed.
func (a *archive) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent.Purge()
	a.forgotten++
}
