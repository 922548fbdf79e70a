package redisconn

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]redis.UniversalOptions{
		"redis://cache":                   {Addrs: []string{"cache:6379"}},
		"redis://:p%2Fw@[::1]:7000/3":     {Addrs: []string{"[::1]:7000"}, Password: "p/w", DB: 3},
		"redis://me:p@ss,w@cache/":        {Addrs: []string{"cache:6379"}, Username: "me", Password: "p@ss,w"},
		"redis+cluster://me:pw@a:7000,b/": {Addrs: []string{"a:7000", "b:6379"}, Username: "me", Password: "pw", IsClusterMode: true},
		"redis+sentinel://:pw@a,b:1/main/2?sentinel_password=s": {
			Addrs: []string{"a:26379", "b:1"}, Password: "pw", MasterName: "main", DB: 2, SentinelPassword: "s",
		},
	} {
		_, got, err := parseURL(url, nil)
		require.NoError(t, err, url)
		assert.Equal(t, want, *got, url)
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"secret", "http://:secret@a", "redis://:secret@", "redis://:secret@a,b", "redis://:secret@a/x", "redis://:secret@a:port",
		"redis://me:secret/1@a", "redis://secret:1/@a", "redis://secret:1#@a", "redis://secret:1?x@a", "redis://:secret%zz@a",
		"redis://a?password=secret", "redis+sentinel://:secret@a", "redis+cluster://:secret@a/1",
	} {
		_, err := Connect(url, nil)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "secret", url)
	}
}

func TestMain(m *testing.M) { testbed.Main(m) }
