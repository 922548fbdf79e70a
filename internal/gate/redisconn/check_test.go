package redisconn

import (
	"io/fs"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/lua"
	"coupond/test/testbed"
)

func check(t *testing.T, url string, named Durability) (Choice, error) {
	t.Helper()
	r, err := Connect(url, nil)
	require.NoError(t, err)
	defer r.Close()
	return r.Check(t.Context(), named, 1)
}

// replicated returns a server that has a replica online.
func replicated(t *testing.T) *testbed.Redis {
	primary := testbed.RedisFor(t, testbed.RedisOptions{})
	host, port, err := net.SplitHostPort(primary.Addr)
	require.NoError(t, err)
	testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true, Args: []string{"--replicaof", host, port}})
	require.Eventually(t, func() bool {
		return onlineReplicas(primary.Client().Info(t.Context()).Val()) == 1
	}, time.Minute, 20*time.Millisecond)
	return primary
}

func TestCheckSaysHowToFixRedis(t *testing.T) {
	t.Parallel()
	server := testbed.RedisFor(t, testbed.RedisOptions{})
	for _, row := range [][3]string{
		{"appendfsync", "everysec", "always"}, {"no-appendfsync-on-rewrite", "yes", "no"}, {"maxmemory-policy", "allkeys-lru", "noeviction"},
	} {
		_, err := check(t, server.URL(), AOF)
		require.NoError(t, err)
		require.NoError(t, server.Client().ConfigSet(t.Context(), row[0], row[1]).Err())
		_, err = check(t, server.URL(), AOF)
		assert.ErrorContains(t, err, "CONFIG SET "+row[0]+" "+row[2])
		require.NoError(t, server.Client().ConfigSet(t.Context(), row[0], row[2]).Err())
	}
}

func TestTheLevelIsTheBestThatRedisProves(t *testing.T) {
	t.Parallel()
	stock, syncing, followed := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true}), testbed.RedisFor(t, testbed.RedisOptions{}), replicated(t)
	type managed = testbed.ManagedOptions
	for name, row := range map[string]struct {
		server  *testbed.Redis
		options managed
		// reason is also in the refusal of each level in refused.
		level   Durability
		reason  string
		refused []Durability
		allowed []Durability
	}{
		"stock":                  {stock, managed{}, Commit, "CONFIG SET appendonly yes", []Durability{AOF}, []Durability{Memory}},
		"fsync":                  {syncing, managed{}, AOF, "fsyncs", nil, nil},
		"fsync and a replica":    {followed, managed{}, Replica, "replicas", nil, []Durability{AOF}},
		"no CONFIG":              {syncing, managed{Without: []string{"CONFIG"}}, Commit, "CONFIG GET", []Durability{AOF}, nil},
		"no CONFIG, a replica":   {followed, managed{Without: []string{"CONFIG"}}, Replica, "replicas", nil, nil},
		"no CONFIG and no WAIT":  {followed, managed{Without: []string{"CONFIG", "WAIT"}}, Commit, "WAIT is refused", []Durability{Replica}, nil},
		"no INFO inside scripts": {followed, managed{WithoutInScripts: []string{"INFO"}}, Commit, "cannot be ruled out", nil, []Durability{AOF, Replica}},
		"a proxy's own run_id": {
			followed, managed{Info: map[string]string{"run_id": "proxy"}}, Commit, "describes a proxy", []Durability{AOF, Replica, Memory}, nil,
		},
		"hardly any INFO": {
			followed, managed{Info: map[string]string{"run_id": "", "master_replid": "", "role": "", "redis_version": ""}},
			Commit, "neither run_id nor master_replid", []Durability{AOF, Replica, Memory}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := testbed.ManagedRedisFor(t, row.server, row.options).URL
			choice, err := check(t, url, "")
			require.NoError(t, err)
			assert.Equal(t, row.level, choice.Level)
			assert.Contains(t, choice.Reason, row.reason)
			for _, level := range row.refused {
				_, err := check(t, url, level)
				assert.ErrorContains(t, err, row.reason, level)
			}
			for _, level := range append(row.allowed, Commit) {
				choice, err := check(t, url, level)
				assert.NoError(t, err)
				assert.Equal(t, level, choice.Level)
			}
		})
	}
}

func TestCheckNamesWhatClaimsWouldMiss(t *testing.T) {
	t.Parallel()
	server := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true})
	managed := func(options testbed.ManagedOptions) string { return testbed.ManagedRedisFor(t, server, options).URL }
	account := func(name string, rules ...any) string {
		command := []any{"ACL", "SETUSER", name, "on", ">secret"}
		for rule := range strings.FieldsSeq(rights) {
			command = append(command, rule)
		}
		require.NoError(t, server.Client().Do(t.Context(), append(command, rules...)...).Err())
		return "redis://" + name + ":secret@" + server.Addr
	}
	_, err := check(t, account("enough"), "")
	require.NoError(t, err)

	for _, row := range [][2]string{
		{managed(testbed.ManagedOptions{Info: map[string]string{"redis_version": "5.0.14"}}), "Redis 5.0.14, and coupond needs 6.0"},
		{managed(testbed.ManagedOptions{Without: []string{"EVALSHA"}}), "need EVAL and EVALSHA"},
		{managed(testbed.ManagedOptions{Without: []string{"XADD", "TIME"}}), "need TIME, XADD,"},
		{account("no-scripts", "-@scripting"), "need EVAL and EVALSHA"},
		{account("other-keys", "resetkeys", "~shop:*"), "on coupond's keys"},
		{account("no-streams", "-@stream"), "need XADD, XRANGE, XDEL,"},
		{account("no-unlink", "-unlink"), "need UNLINK,"},
		{account("no-info", "-info"), "need INFO"},
	} {
		_, err := check(t, row[0], Commit)
		assert.ErrorContains(t, err, row[1])
	}
	assert.Zero(t, server.Client().DBSize(t.Context()).Val(), "keys that the probe left")
}

func TestARedisThatRefusesWritesForNowPassesTheCheck(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"--maxmemory", "1"}, {"--min-replicas-to-write", "1"}} {
		choice, err := check(t, testbed.RedisFor(t, testbed.RedisOptions{Args: args}).URL(), "")
		require.NoError(t, err, args)
		assert.Equal(t, AOF, choice.Level)
	}
}

func TestTheProbeTriesEveryCommandOfTheScripts(t *testing.T) {
	files, err := fs.Glob(lua.Scripts, "*.lua")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		source, err := lua.Scripts.ReadFile(file)
		require.NoError(t, err)
		for _, call := range regexp.MustCompile(`redis\.p?call\(('\w+')`).FindAllStringSubmatch(string(source), -1) {
			assert.Contains(t, probeSource, "try("+call[1], "%s calls %s; add it to probe.lua", file, call[1])
		}
	}
}
