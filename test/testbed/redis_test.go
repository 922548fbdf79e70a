package testbed_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestRedisKeepsWritesThroughAKillOnlyWithFsync(t *testing.T) {
	for noFsync, keys := range map[bool]int64{false: 1, true: 0} {
		r := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: noFsync})
		require.NoError(t, r.Client().Set(t.Context(), "k", "v", 0).Err())
		require.NoError(t, r.Restart())
		require.Equal(t, keys, r.Client().DBSize(t.Context()).Val())
	}
}

func TestRedisGoesBackToASnapshot(t *testing.T) {
	for _, noFsync := range []bool{false, true} {
		r := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: noFsync})
		require.NoError(t, r.Client().Set(t.Context(), "k", "old", 0).Err())
		snapshot, err := r.Snapshot(t.Context())
		require.NoError(t, err)
		require.NoError(t, r.Client().Set(t.Context(), "k", "new", 0).Err())

		require.NoError(t, r.RestartFrom(snapshot))
		require.Equal(t, "old", r.Client().Get(t.Context(), "k").Val())
	}
}

func TestRedisURLCarriesTLSAndPassword(t *testing.T) {
	r := testbed.RedisFor(t, testbed.RedisOptions{TLS: true, Password: "p@ss/word"})
	options, err := redis.ParseURL(r.URL())
	require.NoError(t, err)
	require.NotNil(t, options.TLSConfig)
	options.TLSConfig = r.TLSConfig()
	client := redis.NewClient(options)
	defer client.Close()
	require.Equal(t, "p@ss/word", client.ConfigGet(t.Context(), "requirepass").Val()["requirepass"])
}
