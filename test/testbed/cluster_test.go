package testbed_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	c, ctx := testbed.ClusterFor(t, secured), t.Context()
	const key, twin = "{7}:a", "{7}:b"
	primary := func() *testbed.Redis {
		node, err := c.Primary(ctx, key)
		require.NoError(t, err)
		return node
	}

	t.Log("a failover to a lagging replica loses a write")
	replica, err := c.Replica(ctx, key)
	require.NoError(t, err)
	require.NoError(t, replica.Lag(ctx))
	require.NoError(t, c.Client().Set(ctx, key, "lost", 0).Err())
	require.NoError(t, c.Failover(ctx, key))
	require.NoError(t, c.Heal(ctx))
	require.Same(t, replica, primary())
	require.ErrorIs(t, c.Client().Get(ctx, key).Err(), redis.Nil)

	t.Log("a migration splits the slot and then moves it")
	third := twin + "-2"
	require.NoError(t, c.Client().MSet(ctx, key, "a", twin, "b", third, "c").Err())
	var midway error
	require.NoError(t, c.MigrateSlot(ctx, key, func() { midway = replica.Client().MGet(ctx, key, twin, third).Err() }))
	require.ErrorContains(t, midway, "TRYAGAIN")
	require.NotSame(t, replica, primary())
	require.EqualValues(t, 3, primary().Client().Exists(ctx, key, twin, third).Val())

	t.Log("a killed primary is replaced")
	killed := primary()
	killed.Kill()
	require.NoError(t, c.Heal(ctx))
	require.NotSame(t, killed, primary())
}
