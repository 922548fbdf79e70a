package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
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

		cutOff := 0
		for range 200 {
			query := WalletQuery{random.IntN(2) == 0, issuance.Cursor{After: random.Int64N(2) * random.Int64N(30), Limit: 1 + random.IntN(12)}}
			asking := make([]string, 1+random.IntN(6))
			for i := range asking {
				asking[i] = users[random.IntN(len(users))]
			}
			wallets, err := s.Wallets(t.Context(), query, asking)
			require.NoError(t, err)
			for i, wallet := range wallets {
				if wallet.CutOff {
					require.Greater(t, len(asking), 1, "one who is alone is never cut off")
					cutOff++
					continue
				}
				held := map[bool]map[string][]int64{true: all, false: forUsers}[query.WithBackend][asking[i]]
				held = slices.DeleteFunc(slices.Clone(held), func(id int64) bool { return id <= query.After })
				want := page(held, query.Cursor, func(id int64) int64 { return id })
				var got []int64
				for _, h := range wallet.Items {
					assert.Equal(t, asking[i], h.UserID)
					got = append(got, h.CouponID)
				}
				require.Equal(t, fmt.Sprint(want.Items, want.Next), fmt.Sprint(got, wallet.Next), "%q of %q, %+v", asking[i], asking, query)
			}
		}
		assert.Positive(t, cutOff, "the seed reaches the query's limit")
	})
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
