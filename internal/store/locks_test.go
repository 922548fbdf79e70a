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

func TestALockedCouponsRequestsLeaveConnectionsForTheOthers(t *testing.T) {
	t.Parallel()
	database := testbed.DatabaseFor(t)
	s := closing(t)(OpenMySQL(t.Context(), database.DSN(), nil, Migrate))
	free, locked := loaded(t, s, 10), loaded(t, s, 10)
	write(t, s, entry(free, 1, "ann"), entry(locked, 1, "bob"))
	report := database.DB.MustBegin()
	report.MustExec("SELECT serial FROM issuances WHERE coupon_id = ? AND serial = 1 FOR UPDATE", locked.ID)
	report.MustExec("SELECT id FROM coupons WHERE id = ? FOR UPDATE", locked.ID)

	var waiting sync.WaitGroup
	for i := range 4 * PoolSize {
		waiting.Go(func() {
			_, err := s.Release(t.Context(), locked.ID, "bob", fmt.Sprint(i))
			assert.NoError(t, err, "it waits, and is not refused")
		})
	}
	require.Eventually(t, func() bool { return s.changes.Stats().WaitCount > 0 }, lockPatience, lockWait/100)
	_, err := s.Redeem(t.Context(), free.ID, "ann", "A")
	require.NoError(t, err)
	require.Eventually(t, func() bool { return s.changes.Stats().InUse <= 1 }, lockPatience/2, lockWait/100)

	_, err = s.Write(t.Context(), []*issuance.Entry{entry(free, 2, "cy"), entry(locked, 2, "cy")})
	require.ErrorIs(t, err, issuance.ErrLocked)
	assert.Len(t, rows(t, s, free), 1)
	assert.Equal(t, 1, write(t, s, entry(free, 2, "cy")).New)

	require.NoError(t, report.Rollback())
	waiting.Wait()
}
