package testbed_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// secured runs the groups with everything that their members must share.
var secured = testbed.RedisOptions{NoFsync: true, TLS: true, Password: "secret"}

// primaryBehind returns the address that a new client of rawURL writes to.
func primaryBehind(t *testing.T, s *testbed.Sentinel, rawURL string) string {
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	password, _ := u.User.Password()
	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: u.Path[1:], SentinelAddrs: strings.Split(u.Host, ","), TLSConfig: s.TLSConfig(),
		Password: password, SentinelPassword: u.Query().Get("sentinel_password"),
	})
	defer client.Close()
	require.NoError(t, client.Incr(t.Context(), "writes").Err())
	return "127.0.0.1:" + client.ConfigGet(t.Context(), "tls-port").Val()["tls-port"]
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	s, ctx := testbed.SentinelFor(t, secured), t.Context()
	first, second := s.Nodes[0], s.Nodes[1]

	t.Log("a failover to a lagging replica loses a write")
	require.NoError(t, second.Lag(ctx))
	require.NoError(t, first.Client().Set(ctx, "lost", 1, 0).Err())
	require.NoError(t, s.Failover(ctx, second))
	require.NoError(t, s.Heal(ctx))
	require.Equal(t, second.Addr, primaryBehind(t, s, s.URL()))
	require.Equal(t, second.Addr, primaryBehind(t, s, s.StaleURL()))
	require.ErrorIs(t, first.Client().Get(ctx, "lost").Err(), redis.Nil)

	t.Log("a split leaves two primaries until it is healed")
	require.NoError(t, s.Split(ctx, first))
	require.Equal(t, first.Addr, primaryBehind(t, s, s.URL()))
	require.Equal(t, second.Addr, primaryBehind(t, s, s.StaleURL()))
	require.NoError(t, s.Heal(ctx))
	require.Equal(t, first.Addr, primaryBehind(t, s, s.StaleURL()))

	t.Log("the sentinels replace a killed primary, which comes back as a replica")
	first.Kill()
	require.NoError(t, s.Heal(ctx))
	require.NoError(t, first.Restart())
	require.NoError(t, s.Heal(ctx))
	replicas, err := s.Replicas(ctx)
	require.NoError(t, err)
	require.Contains(t, replicas, first)
}
