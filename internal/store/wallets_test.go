package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

// Some users hold far more than a page, and so cut off those who share their query.
func TestWalletsThatShareAQueryEachGetTheirOwnRows(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		random := rand.New(rand.NewPCG(1, 0))
		users := []string{"Bob", "bob", "bo", "b'o?b", "쿠폰", "é", "007", "7", "z", "nobody"}
		all, forUsers := map[string][]int64{}, map[string][]int64{}
		for n := range 30 {
			access := []issuance.Access{issuance.AccessUser, issuance.AccessPublic, issuance.AccessBackend}[n%3]
			c, _, err := s.Create(t.Context(), issuance.Terms{Name: "test", Total: 10, Access: access})
			require.NoError(t, err)
			e := entry(c, 1)
			for i, user := range users[:len(users)-1] {
				if isCollector := i%4 == 0; !isCollector && random.IntN(10) > 0 {
					continue
				}
				e.Add(user)
				all[user] = append(all[user], c.ID)
				if access != issuance.AccessBackend {
					forUsers[user] = append(forUsers[user], c.ID)
				}
			}
			write(t, s, e)
		}

		for withBackend, want := range map[bool]map[string][]int64{true: all, false: forUsers} {
			for _, limit := range []int{1, 4, 100} {
				var readers sync.WaitGroup
				for _, user := range slices.Repeat(users, 2) {
					readers.Go(func() {
						assert.Equal(t, want[user], wholeWallet(t, s, user, withBackend, limit), "%s, by %d", user, limit)
					})
				}
				readers.Wait()
			}
		}
		shared, err := s.readWallets(t.Context(), walletQuery{true, issuance.Cursor{Limit: 1}}, users)
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(shared, func(w walletRows) bool { return w.cutOff }), "these users do cut each other off")
	})
}

func wholeWallet(t *testing.T, s *Store, user string, withBackend bool, limit int) (ids []int64) {
	read := func(at issuance.Cursor) (issuance.Page[issuance.Holding], error) {
		return s.Wallet(t.Context(), user, withBackend, at)
	}
	for page, err := range issuance.AllPages(limit, read) {
		assert.NoError(t, err)
		for _, h := range page {
			assert.Equal(t, user, h.UserID)
			ids = append(ids, h.CouponID)
		}
	}
	return ids
}

func TestLookUpsThatShareAQueryDoNotMixCouponsAndUsers(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		var keys []userKey
		var want []int64
		for n := range maxShared / 2 {
			c, user := loaded(t, s, 1000), fmt.Sprint("user-", n)
			write(t, s, entry(c, int64(n+1), user))
			keys, want = append(keys, userKey{c.ID, user}, userKey{c.ID, fmt.Sprint("user-", n+1)}), append(want, int64(n+1), 0)
		}
		found, err := s.readHoldings(t.Context(), struct{}{}, keys)
		require.NoError(t, err)
		for i, h := range found {
			assert.Equal(t, want[i], h.Serial, keys[i])
		}
	})
}
