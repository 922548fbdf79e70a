package store

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
	"coupond/test/testbed"
)

type results = []issuance.WriteResult

func TestRowsComeBackAsTheyWereWritten(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		c := loaded(t, s, 20)
		e := entry(c, 1, "Bob", "bob", "7", "007", "7.0", "김민준🎟", `'); DROP TABLE issuances; -- \`, "?", "é", "e\u0301")
		assert.Equal(t, Written{Results: results{issuance.Stored}, New: len(e.Users)}, write(t, s, e))
		for i, user := range e.Users {
			h, err := s.Holding(t.Context(), c.ID, user)
			require.NoError(t, err)
			assert.Equal(t, issuance.Holding{Issuance: e.Issuance(i), Status: issuance.StatusIssued}, h)
		}
	})
}

func TestWritingABatchTwiceChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		c, other := loaded(t, s, 3), loaded(t, s, 3)
		batch := []*issuance.Entry{entry(c, 1, "a", "b"), entry(other, 1, "a"), entry(c, 3, "c"), entry(c, 1, "a", "b")}
		assert.Equal(t, 4, write(t, s, batch...).New)
		assert.Equal(t, Written{Results: make(results, 4)}, write(t, s, batch...))
		assert.Equal(t, map[int64]string{1: "a", 2: "b", 3: "c"}, rows(t, s, c))
		assert.Equal(t, map[int64]string{1: "a"}, rows(t, s, other))
		assert.Equal(t, c.Epoch, reread(t, s, c).Epoch)
	})
}

func TestAClashIsParkedAndItsNeighboursAreStored(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		c := loaded(t, s, 4)
		write(t, s, entry(c, 2, "holder"))
		foreign, unknown := entry(c, 9, "x"), entry(c, 1, "x")
		foreign.CouponUID, unknown.CouponID = NewID(), 404
		batch := []*issuance.Entry{foreign, entry(c, 1, "a", "same serial", "holder", "b"), unknown, entry(c, 5, "c"), entry(c, 6, "too many")}
		want := results{issuance.Parked, issuance.Parked, issuance.Parked, issuance.Stored, issuance.Parked}

		assert.Equal(t, Written{Results: want, New: 3, Parked: 5}, write(t, s, batch...))
		assert.Equal(t, Written{Results: want}, write(t, s, batch...), "nothing is parked twice")
		assert.Equal(t, map[int64]string{1: "a", 2: "holder", 4: "b", 5: "c"}, rows(t, s, c))
		assert.Equal(t, c.Epoch+1, reread(t, s, c).Epoch, "one recovery is started")

		letters, err := s.DeadLetters(t.Context(), issuance.Cursor{Limit: 10})
		require.NoError(t, err)
		require.Len(t, letters.Items, 5)
		assert.Equal(t, batch[1].Issuance(2), letters.Items[2].Issuance)
		assert.Equal(t, "the user already holds serial 2", letters.Items[2].Reason)
	})
}

func TestAfterARecoveryOldEntriesAreFencedOrStartAnother(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		old := loaded(t, s, 10)
		write(t, s, entry(old, 1, "a"))
		c := recovered(t, s, old)

		repeat, deposed := entry(old, 1, "a"), entry(old, 2, "never shown")
		repeat.Fence, deposed.Fence = old.Epoch, old.Epoch
		assert.Equal(t, results{issuance.Stored, issuance.Fenced}, write(t, s, repeat, deposed).Results)
		assert.Equal(t, c.Epoch, reread(t, s, c).Epoch)

		assert.Equal(t, 1, write(t, s, entry(old, 2, "late")).New)
		assert.Equal(t, c.Epoch+1, reread(t, s, c).Epoch, "the gate was loaded without that row")
	})
}

func TestWritersThatRaceOverTheSameEntriesStoreEachOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		const entries, size = 60, 100
		coupons := []Coupon{loaded(t, s, entries/2*size), loaded(t, s, entries/2*size)}
		var all []*issuance.Entry
		for n := range entries {
			e := entry(coupons[n%2], int64(n/2*size+1))
			for i := range size {
				e.Users = append(e.Users, fmt.Sprint(i*7919%size, "-", n/2))
			}
			all = append(all, e)
		}
		var added atomic.Int64
		var wg sync.WaitGroup
		for seed := range uint64(4) {
			wg.Go(func() {
				order := rand.New(rand.NewPCG(seed, 0)).Perm(entries)
				for tries := 0; len(order) > 0 && assert.Less(t, tries, 1000); tries++ {
					if written, err := s.Write(t.Context(), []*issuance.Entry{all[order[0]], all[order[1]], all[order[2]]}); err == nil {
						assert.Equal(t, make(results, 3), written.Results)
						added.Add(int64(written.New))
						order = order[3:]
					}
				}
			})
		}
		wg.Wait()
		assert.Equal(t, int64(entries*size), added.Load())
		for _, c := range coupons {
			assert.Len(t, rows(t, s, c), entries/2*size)
		}
	})
}

func TestRecountCountsEveryRowOfOneCoupon(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		c, other := loaded(t, s, issuance.MaxTotal), loaded(t, s, 1)
		e := entry(c, 5)
		for i := range countChunk + 1 {
			e.Users = append(e.Users, fmt.Sprint(i))
		}
		write(t, s, e, entry(other, 1, "a"))
		n, err := s.Recount(t.Context(), c.ID)
		require.NoError(t, err)
		assert.Equal(t, Recount{Total: issuance.MaxTotal, Counter: countChunk + 1, Rows: countChunk + 1}, n)
	})
}

func TestALostCommitIsUnknownAndSafeToRepeat(t *testing.T) {
	db := testbed.DatabaseFor(t)
	proxy := testbed.ProxyFor(t, db.Server.Addr)
	s := closing(t)(OpenMySQL(t.Context(), db.DSNVia(proxy.Addr), nil, Migrate))
	c := loaded(t, s, 10)

	proxy.DropReply("COMMIT")
	_, err := s.Write(t.Context(), []*issuance.Entry{entry(c, 1, "a")})
	assert.Equal(t, issuance.OutcomeUnknown, issuance.CodeOf(err))
	assert.Zero(t, write(t, s, entry(c, 1, "a")).New)
	assert.Len(t, rows(t, s, c), 1)
}
