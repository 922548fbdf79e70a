package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestAReplayedEntryBringsNoPurgedRowBack(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		c, other := loaded(t, s, 10), loaded(t, s, 10)
		won := entry(c, 1, "ann", "bob")
		write(t, s, won)
		_, err := s.Purge(t.Context(), c.ID)
		require.ErrorAs(t, err, new(Unfinished))

		c, err = s.Edit(t.Context(), c.Coupon, c.Terms, true)
		require.NoError(t, err)
		_, err = s.Free(t.Context(), c.Coupon, 2)
		require.NoError(t, err)
		_, err = s.Purge(t.Context(), c.ID)
		require.NoError(t, err)

		assert.Equal(t, Written{Results: []issuance.WriteResult{issuance.Stored, issuance.Stored}, New: 1}, write(t, s, won, entry(other, 1, "ann")))
		recount, err := s.Recount(t.Context(), c.ID)
		require.NoError(t, err)
		assert.Equal(t, Recount{Total: 10, Counter: 2, Purged: true}, recount)
	})
}
