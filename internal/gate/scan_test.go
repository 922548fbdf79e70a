package gate

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestHoldersAreReadInBoundedSteps(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		const count = 3*holdersStep + 1
		c := newCoupon(1, issuance.Terms{Total: count})
		for step, err := range g.Holders(t.Context(), c) {
			require.NoError(t, err)
			require.Empty(t, step, "a gate that does not exist has no holders")
		}

		var rows []issuance.Holding
		var users []string
		var want []Holder
		byUser := map[string]Holder{}
		for serial := int64(1); serial <= count; serial++ {
			row := issuance.Holding{Issuance: issuance.Issuance{CouponID: c.ID, UserID: fmt.Sprint("user-", serial), Serial: serial, IssuedAt: 5}}
			if serial%7 == 0 {
				row.Status = issuance.StatusRevoked
			}
			rows, byUser[row.UserID] = append(rows, row), HolderOf(row)
			users, want = append(users, row.UserID, "stranger"), append(want, HolderOf(row), Holder{})
		}
		require.NoError(t, closed(t, g, c).Load(t.Context(), rows))

		scanned := map[string]Holder{}
		for step, err := range g.Holders(t.Context(), c) {
			require.NoError(t, err)
			assert.Less(t, len(step), 2*holdersStep)
			for _, held := range step {
				scanned[held.UserID] = held
			}
		}
		assert.Equal(t, byUser, scanned)

		among, err := g.HoldersAmong(t.Context(), c, users)
		require.NoError(t, err)
		assert.Equal(t, want, among)
	})
}
