package recovery

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

func (r *rig) lowerTo(total int64) Commit {
	return func(ctx context.Context, c store.Coupon) (store.Change, error) {
		terms := c.Terms
		terms.Total = total
		edited, err := r.Store.Edit(ctx, c.Coupon, terms, false)
		return store.Change{Coupon: edited}, err
	}
}

func (r *rig) change(commit Commit) error {
	_, err := r.reconciler.LockedChange(r.Context(), store.Coupon{Coupon: r.coupon()}, commit)
	return err
}

func (r *rig) winners(users ...string) []string {
	if v := r.claim(users...); v.Winners != nil {
		return v.Winners.Users
	}
	return nil
}

func TestAChangeSeesEveryWinAndNobodyWinsDuringIt(t *testing.T) {
	r := newRig(t, 10)
	r.claim("a", "b")
	require.NoError(t, r.change(func(ctx context.Context, c store.Coupon) (store.Change, error) {
		assert.Equal(t, int64(2), c.Issued)
		assert.Empty(t, r.winners("meanwhile"))
		return r.lowerTo(3)(ctx, c)
	}))
	assert.Equal(t, []string{"c"}, r.winners("c", "d"))
	assert.Equal(t, int64(1), r.coupon().Epoch, "it takes no recovery")
}

func TestAChangeThatIsRefusedLeavesTheGateAsItWas(t *testing.T) {
	r, refusal := newRig(t, 2), errors.New("refused")
	assert.ErrorIs(t, r.change(func(context.Context, store.Coupon) (store.Change, error) { return store.Change{}, refusal }), refusal)
	assert.Equal(t, []string{"a", "b"}, r.winners("a", "b", "c"))
}

func TestAChangeGivesUpOnAStalledStoreAndClaimsGoOn(t *testing.T) {
	r := newRig(t, 2)
	report := r.db.DB.MustBegin()
	defer func() { assert.NoError(t, report.Rollback()) }()
	report.MustExec("SELECT id FROM coupons FOR UPDATE")

	// Without a limit of its own, the change would end with MySQL's lock wait timeout.
	assert.ErrorIs(t, r.change(r.lowerTo(1)), context.DeadlineExceeded)
	assert.Equal(t, []string{"a", "b"}, r.winners("a", "b"))
}

func TestAChangeOfUnknownOutcomeKeepsTheGateClosedUntilItIsRecovered(t *testing.T) {
	r := newRig(t, 10)
	err := r.change(func(ctx context.Context, c store.Coupon) (store.Change, error) {
		_, err := r.lowerTo(1)(ctx, c)
		require.NoError(t, err)
		return store.Change{}, issuance.Unknown(errors.New("the reply to COMMIT was lost"))
	})
	assert.Equal(t, issuance.OutcomeUnknown, issuance.CodeOf(err))
	assert.Equal(t, issuance.Recovering, r.claim("a").Outcomes[0].Code)
	r.reconcile()
	assert.Equal(t, []string{"a"}, r.winners("a", "b"))
}

func TestAChangerWhoLostTheLockCannotCommit(t *testing.T) {
	r := newRig(t, 3)
	err := r.change(func(ctx context.Context, c store.Coupon) (store.Change, error) {
		r.redis.Client().FlushAll(ctx)
		r.reconcile()
		require.Len(t, r.winners("a", "b"), 2)
		return r.lowerTo(1)(context.WithoutCancel(ctx), c)
	})
	assert.ErrorIs(t, err, store.ErrMoved)
	assert.Equal(t, []string{"c"}, r.winners("c", "d"))
}

func TestNoChangeIsMadeWhileAWinHasNoRow(t *testing.T) {
	r := newRig(t, 10)
	queued := r.claim("a", "b").Winners
	require.NoError(t, r.Gate.Confirm(t.Context(), []*issuance.Entry{queued}), "as if the ledger had lost it")
	assert.ErrorIs(t, r.change(r.lowerTo(1)), gate.ErrClosed)
	assert.Equal(t, int64(10), r.coupon().Total)
	r.reconcile()
	r.requireHolders("a", "b")
}

func TestAClosedGateIsRecoveredBeforeItIsChanged(t *testing.T) {
	r := newRig(t, 10)
	r.redis.Client().FlushAll(t.Context())
	assert.ErrorIs(t, r.change(r.lowerTo(1)), gate.ErrClosed)
	assert.Equal(t, r.id, <-r.reconciler.queue)
	r.reconcile()
	assert.NoError(t, r.change(r.lowerTo(1)))
}

func TestARevokeReachesTheGateEvenIfItsChangerDies(t *testing.T) {
	r := newRig(t, 10)
	r.claim("ann", "bob", "cy")
	revoke := func(user string, after error) error {
		return r.change(func(ctx context.Context, c store.Coupon) (store.Change, error) {
			change, err := r.Store.Revoke(ctx, c, user, "")
			return change, errors.Join(err, after)
		})
	}
	require.NoError(t, revoke("ann", nil))
	assert.Equal(t, issuance.Revoked, r.claim("ann").Outcomes[0].Code)
	assert.Equal(t, int64(1), r.coupon().Epoch, "it takes no recovery")

	require.Error(t, revoke("bob", issuance.Unknown(errors.New("the reply to COMMIT was lost"))))
	r.reconcile()
	v := r.claim("ann", "bob", "cy")
	assert.Equal(t, []issuance.Code{issuance.Revoked, issuance.Revoked, issuance.AlreadyIssued},
		[]issuance.Code{v.Outcomes[0].Code, v.Outcomes[1].Code, v.Outcomes[2].Code})
}

func TestAChangeInTheStoreAloneWaitsUntilTheFreedGateIsGone(t *testing.T) {
	r := newRig(t, 10)
	r.store(r.claim("ann").Winners)
	archived, err := r.Store.Edit(t.Context(), r.coupon(), r.coupon().Terms, true)
	require.NoError(t, err)
	freed, err := r.Store.Free(t.Context(), archived.Coupon, 1)
	require.NoError(t, err)
	_, err = r.reconciler.LockedChange(t.Context(), freed, func(ctx context.Context, c store.Coupon) (store.Change, error) {
		assert.Empty(t, r.redis.Client().Keys(ctx, "*"+c.UID+"*").Val())
		return r.Store.Revoke(ctx, c, "ann", "")
	})
	assert.NoError(t, err)
}
