package store

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/pace"
	"coupond/issuance"
	"coupond/test/testbed"
)

const lockHistory = "SELECT id FROM history FORCE INDEX (history_of_coupon) WHERE coupon_id = 1 LOCK IN SHARE MODE"

// reported is a store in which a report has locked something of coupon 1, whose key is "a".
type reported struct {
	*Store
	outside *sqlx.DB
	coupon  Coupon
	// waiting has the calls that wait for the report, which ends with the test.
	waiting *sync.WaitGroup
}

func newReported(t *testing.T, query string) reported {
	t.Parallel()
	database := testbed.DatabaseFor(t)
	s := closing(t)(OpenMySQL(t.Context(), database.DSN(), nil, Migrate))
	c, _, err := s.Create(t.Context(), keyed("a", 10))
	require.NoError(t, err)
	c = recovered(t, s, c)
	write(t, s, entry(c, 1, "bob"))
	require.NoError(t, s.numberHistory(t.Context()))
	report, waiting := database.DB.MustBegin(), new(sync.WaitGroup)
	t.Cleanup(waiting.Wait)
	t.Cleanup(func() { _ = report.Rollback() })
	report.MustExec(query)
	return reported{s, database.DB, c, waiting}
}

func (s reported) awaitLocked(t *testing.T) {
	require.Eventually(t, func() bool { return s.isLocked(s.changes, s.coupon.ID) }, lockPatience, lockWait/100)
}

func TestRedeemsOfACouponWhoseHistoryIsLockedLeaveTheSharedTransaction(t *testing.T) {
	s := newReported(t, lockHistory)
	var shared atomic.Int64
	s.shared.transitions = pace.NewCoalescer(maxShared, lockPatience, func(ctx context.Context, key struct{}, asked []issuance.Event) ([]transitioned, error) {
		shared.Add(1)
		return s.transitionTogether(ctx, key, asked)
	})
	s.waiting.Go(func() { _, _ = s.Redeem(t.Context(), s.coupon.ID, "bob", "A") })
	s.awaitLocked(t)

	ctx, cancel := context.WithTimeout(t.Context(), lockWait/2)
	defer cancel()
	_, err := s.Redeem(ctx, s.coupon.ID, "bob", "B")
	assert.Error(t, err)
	assert.Equal(t, int64(1), shared.Load())
}

func TestAnEditWaitsForItsCouponsHistoryWithoutTheDeploymentsLock(t *testing.T) {
	s := newReported(t, lockHistory)
	renamed := s.coupon.Terms
	renamed.Name = "renamed"
	s.waiting.Go(func() { _, _ = s.Edit(t.Context(), s.coupon.Coupon, renamed, false) })
	assert.Never(t, func() bool {
		_, err := s.outside.ExecContext(context.WithoutCancel(t.Context()), "SELECT revision FROM deployment FOR UPDATE NOWAIT")
		return err != nil
	}, lockWait, lockWait/20)
	s.awaitLocked(t)
}

func TestCreatingACouponAgainDoesNotWaitForItsRow(t *testing.T) {
	s := newReported(t, "SELECT id FROM coupons WHERE coupon_key = 'a' FOR UPDATE")
	again, created, err := s.Create(t.Context(), keyed("a", 10))
	require.NoError(t, err)
	assert.False(t, created)
	assert.Equal(t, s.coupon.ID, again.ID)
}
