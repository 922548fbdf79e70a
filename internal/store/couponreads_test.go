package store

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
	"coupond/test/testbed"
)

func keyed(key string, total int64) issuance.Terms {
	return issuance.Terms{Key: issuance.Text(key), Name: "test", Total: total, Access: issuance.AccessUser}
}

func TestCreationsThatShareATransactionEachGetTheirOwnResult(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		old, _, err := s.Create(t.Context(), keyed("old", 1))
		require.NoError(t, err)
		wanted := []issuance.Terms{keyed("", 2), keyed("old", 1), keyed("new", 3), keyed("new", 3), keyed("", 4)}
		results, err := s.createTogether(t.Context(), struct{}{}, wanted)
		require.NoError(t, err)

		for i, isNew := range []bool{true, false, true, false, true} {
			c := *results[i].coupon
			assert.Equal(t, isNew, results[i].isNew)
			assert.Equal(t, wanted[i], c.Terms)
			assert.Equal(t, reread(t, s, c), c)
			events, err := s.History(t.Context(), c.ID, "", issuance.Cursor{Limit: 10})
			require.NoError(t, err)
			assert.Len(t, events.Items, 1)
		}
		assert.Equal(t, old.ID, results[1].coupon.ID)
		assert.Equal(t, results[2].coupon.ID, results[3].coupon.ID)
	})
}

func TestCouponsThatChangeTogetherAreAllFoundByPagingOnRevision(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		const count, perPage = 300, 7
		var mu sync.Mutex
		want := map[int64]Coupon{}
		var changing sync.WaitGroup
		for n := range int64(count) {
			changing.Go(func() {
				home := issuance.Text(fmt.Sprint("home-", n))
				c, _, err := s.Create(t.Context(), keyed("", 1))
				if err == nil {
					c, err = s.BeginRecovery(t.Context(), c.ID, n, home)
				}
				if err == nil && n%2 == 0 {
					c, err = s.MarkLoaded(t.Context(), c.ID, n+1, home)
				}
				if assert.NoError(t, err) {
					mu.Lock()
					defer mu.Unlock()
					want[c.ID] = c
				}
			})
		}
		changing.Wait()

		found := map[int64]Coupon{}
		for after := int64(0); ; {
			page, err := s.ChangedSince(t.Context(), after, 0, perPage)
			require.NoError(t, err)
			if len(page) == 0 {
				break
			}
			for _, c := range page {
				found[c.ID], after = c, c.Revision
			}
		}
		require.Len(t, found, count)
		assert.Equal(t, want, found)
	})
}

func TestEachChangeOfAnEpochStandsOrFallsAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		const raises = 20
		raised, overtaken := loaded(t, s, 1), loaded(t, s, 1)
		var changing sync.WaitGroup
		var got, want [raises]int64
		for i := range raises {
			want[i] = raised.Epoch + 1 + int64(i)
			changing.Go(func() {
				if c, err := s.RaiseEpoch(t.Context(), raised.ID, 0); assert.NoError(t, err) {
					got[i] = c.Epoch
				}
			})
		}
		changing.Go(func() {
			_, err := s.RaiseEpoch(t.Context(), overtaken.ID+1, 0)
			assert.ErrorIs(t, err, ErrNoCoupon)
		})
		_, err := s.MarkLoaded(t.Context(), overtaken.ID, overtaken.Epoch-1, "elsewhere")
		assert.ErrorIs(t, err, ErrMoved)
		changing.Wait()
		assert.ElementsMatch(t, want, got, "each has an epoch of its own")
		assert.Equal(t, overtaken, reread(t, s, overtaken))
	})
}

func TestTheHighestSerialIsFoundWithoutReadingEveryRow(t *testing.T) {
	const holders = 2000
	s := closing(t)(OpenMySQL(t.Context(), testbed.DatabaseFor(t).DSN(), nil, Migrate))
	large, empty := loaded(t, s, holders), loaded(t, s, 1)
	users := make([]string, holders)
	for i := range users {
		users[i] = fmt.Sprint(i)
	}
	write(t, s, entry(large, 11, users...))

	conn, err := s.reads.Connx(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	rowsRead := func() (total int) {
		var counters []struct {
			Name  string `db:"Variable_name"`
			Value int    `db:"Value"`
		}
		require.NoError(t, conn.SelectContext(t.Context(), &counters, "SHOW SESSION STATUS LIKE 'Handler_read%'"))
		for _, c := range counters {
			total += c.Value
		}
		return total
	}
	before := rowsRead()
	counts, err := rowCounts(t.Context(), conn, empty.ID, large.ID)
	require.NoError(t, err)
	assert.Equal(t, []RowCount{{CouponID: empty.ID}, {CouponID: large.ID, Issued: holders, HighestSerial: holders + 10}}, counts)
	assert.Less(t, rowsRead()-before, holders/2)
}
