package store

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestTermsComeBackAsTheyWereWritten(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		terms := issuance.Terms{
			Key: "새해", Name: "새해 🎉 '\\", Total: 5, Access: issuance.AccessPublic, StartsAt: 1_799_110_800_000,
			EndsAt: 4_102_444_800_001, ValidityDays: 7, ValidUntil: 4_102_444_800_002, Paused: true, Metadata: `{"할인":20}`,
		}
		c, created, err := s.Create(t.Context(), terms)
		require.NoError(t, err)
		assert.True(t, created)
		assert.Equal(t, terms, reread(t, s, c).Terms)

		again, created, err := s.Create(t.Context(), terms)
		require.NoError(t, err)
		assert.False(t, created)
		assert.Equal(t, c, again)

		terms.Total++
		_, _, err = s.Create(t.Context(), terms)
		assert.ErrorIs(t, err, ErrKeyTaken)
	})
}

func TestAnEditHoldsOnlyAtTheEpochAndVersionThatItSaw(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		first := loaded(t, s, 10)
		terms := first.Terms
		terms.Total = 5
		second, err := s.Edit(t.Context(), first.Coupon, terms, false)
		require.NoError(t, err)
		_, err = s.Edit(t.Context(), first.Coupon, terms, false)
		assert.ErrorIs(t, err, ErrMoved)
		recovered(t, s, second)
		_, err = s.Edit(t.Context(), second.Coupon, first.Terms, false)
		assert.ErrorIs(t, err, ErrMoved)

		history, err := s.History(t.Context(), first.ID, "", issuance.Cursor{Limit: 10})
		require.NoError(t, err)
		require.Len(t, history.Items, 2)
		assert.JSONEq(t, `{"total_quantity": {"from": 10, "to": 5}}`, string(history.Items[1].Changes))
	})
}

func TestTheSchemaItselfRefusesToOversell(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		loaded(t, s, 10)
		_, err := s.changes.ExecContext(t.Context(), "UPDATE coupons SET issued_quantity = 11")
		assert.ErrorContains(t, err, "never_oversold")
	})
}

func TestANewerSchemaIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		deployment, noLock := s.Deployment, func() error { return errors.New("the lock was asked for") }
		require.NoError(t, s.migrate(t.Context(), s.changes, Migrate, noLock))
		assert.Equal(t, deployment, s.Deployment)
		_, err := s.changes.ExecContext(t.Context(), "INSERT INTO coupond_migrations (version_id, is_applied) VALUES (99, TRUE)")
		require.NoError(t, err)
		assert.ErrorContains(t, s.migrate(t.Context(), s.changes, Migrate, noLock), "upgrade")
	})
}

func TestATopicIsInUseOnlyWithTheGroupThatAnInstanceHas(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		ctx, old := t.Context(), Topic{Name: "wins", Group: "old", Brokers: []string{"a:1", "b:1"}, Joins: 1}
		require.NoError(t, s.Join(ctx, Instance{ID: "gone"}, &old))
		require.NoError(t, s.Leave(ctx, "gone"))
		require.NoError(t, s.Join(ctx, Instance{ID: "here"}, &Topic{Name: "wins", Group: "new"}))
		unused, err := s.UnusedTopics(ctx)
		require.NoError(t, err)
		require.Equal(t, []Topic{old}, unused)

		require.NoError(t, s.Join(ctx, Instance{ID: "back"}, &old))
		require.NoError(t, s.ForgetTopic(ctx, unused[0]))
		all, err := s.Topics(ctx)
		require.NoError(t, err)
		assert.Len(t, all.Recorded, 2, "a topic that was joined meanwhile is not forgotten")
	})
}

func TestDSNs(t *testing.T) {
	for _, dsn := range []string{"me:p@s/s:w@tcp(db:3307)/shop", "mysql://me:p%40s%2Fs:w@db:3307/shop?tls=false"} {
		cfg, err := parseDSN(dsn, nil)
		require.NoError(t, err)
		assert.Equal(t, []string{"me", "p@s/s:w", "db:3307", "shop"}, []string{cfg.User, cfg.Passwd, cfg.Addr, cfg.DBName})
	}
	for _, dsn := range []string{
		"secret", "me:secret@db:3306/shop", "me:secret@tcp(db)/", "me:secret/shop", "mysql://me:secret/@db/shop",
		"mysql://secret:1/@db/shop", "mysql://me:secret@db", "postgres://me:secret@db/shop",
	} {
		_, err := parseDSN(dsn, nil)
		require.Error(t, err, dsn)
		assert.NotContains(t, err.Error(), "secret")
	}
}
