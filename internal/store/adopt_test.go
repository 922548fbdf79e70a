package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestAStoreThatIsBehindCannotCatchUpByTrying(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		for range 3 {
			_, err := s.Tick(t.Context(), 1)
			require.ErrorIs(t, err, ErrBehind)
		}
		require.NoError(t, s.AdoptRestored(t.Context(), Ticks{Count: 1}))
		ticks, err := s.Tick(t.Context(), 1)
		require.NoError(t, err)
		assert.Equal(t, Ticks{Count: 2, Restores: 1}, ticks)
	})
}

func TestARestoreReusesNoNumberAlsoOfAnEarlierRestore(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		c := loaded(t, s, 10)
		require.NoError(t, s.AdoptRestored(t.Context(), Ticks{Restores: 1}))

		c = recovered(t, s, c)
		assert.Greater(t, c.SerialFloor, int64(2*RestoreGap))
		next := loaded(t, s, 1)
		assert.Greater(t, next.ID, int64(2*RestoreGap))
		events, err := s.History(t.Context(), next.ID, "", issuance.Cursor{After: 2 * RestoreGap, Limit: 10})
		require.NoError(t, err)
		require.Len(t, events.Items, 1)
		assert.Greater(t, events.Items[0].ID, int64(2*RestoreGap))

		head, err := s.Head(t.Context())
		require.NoError(t, err)
		assert.True(t, head.Stands())
	})
}

func TestParkedIssuancesTakeWhatIsFreeAndRaiseTheTotalOnlyIfAsked(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		c := loaded(t, s, 3)
		write(t, s, entry(c, 1, "ann", "bob"))
		parked := entry(c, 2, "clash", "free", "ann")
		parked.IssuedAt++
		honour := func(raiseTotal bool) []Honoured {
			issuances := []issuance.Issuance{parked.Issuance(0), parked.Issuance(1), parked.Issuance(2)}
			_, results, err := s.Honour(t.Context(), reread(t, s, c).Coupon, issuances, raiseTotal)
			require.NoError(t, err)
			return results
		}
		results := honour(false)
		assert.Equal(t, Honoured{Serial: 5}, results[0])
		assert.Contains(t, results[1].Obstacle, "used up")
		assert.Contains(t, results[2].Obstacle, "already holds serial 1")

		assert.Equal(t, []Honoured{{Serial: 5}, {Serial: 3}}, honour(true)[:2])
		assert.Equal(t, map[int64]string{1: "ann", 2: "bob", 3: "free", 5: "clash"}, rows(t, s, c))
		assert.Equal(t, int64(4), reread(t, s, c).Total)
	})
}
