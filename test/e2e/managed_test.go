package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// opaque is a Redis behind a proxy that shows nothing of restarts, disks or replicas.
var opaque = testbed.ManagedOptions{
	Without: []string{"CONFIG", "WAIT"},
	Info:    map[string]string{"run_id": "", "master_replid": ""},
}

func deployManaged(t *testing.T, options testbed.ManagedOptions) *deployment {
	t.Helper()
	d := deploy(t)
	d.flags = append(d.flags, "--redis", testbed.ManagedRedisFor(t, d.redis, options).URL)
	return d
}

func TestUnsetDurabilityFallsBackToCommitAndSaysWhy(t *testing.T) {
	t.Parallel()
	for reason, d := range map[string]*deployment{
		"CONFIG SET appendonly yes": deployOn(t, testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true}), testbed.DatabaseFor(t)),
		"without CONFIG GET":        deployManaged(t, testbed.ManagedOptions{Without: []string{"CONFIG"}}),
		"describes a proxy":         deployManaged(t, testbed.ManagedOptions{Info: map[string]string{"run_id": "proxy"}}),
		"neither run_id":            deployManaged(t, opaque),
	} {
		n := d.serve()
		c := n.stock(5)
		c.win(n, "first")
		assert.Equal(t, 1, c.rows(t), "the row comes before the answer")
		assert.Equal(t, tally{"ISSUED": 4, "SOLD_OUT": 6}, c.rush(users(1, 10), n))
		assert.Regexp(t, `"durability":"commit","durability_reason":"[^"]*`+regexp.QuoteMeta(reason), n.Log())
		assert.Zero(t, d.run("audit", "--wait").status)
	}
}

func TestStartUpNamesWhatAManagedRedisLacks(t *testing.T) {
	t.Parallel()
	assert.Contains(t, deployManaged(t, opaque).refusal("--durability=memory"), "neither run_id nor master_replid")
	assert.Contains(t, deployManaged(t, testbed.ManagedOptions{Without: []string{"XADD"}}).refusal(), "claims need XADD")

	d := deployManaged(t, testbed.ManagedOptions{Without: []string{"WAIT"}})
	replicaOf(t, d.redis)
	assert.Contains(t, d.refusal("--durability=replica"), "WAIT is refused")
}

func TestRedisThatGoesBackUnseenBehindAProxySellsNothingTwice(t *testing.T) {
	t.Parallel()
	d := deployManaged(t, opaque)
	n := d.serve()
	c := n.stock(100)
	c.grant(n, users(1, 20))
	snapshot := must(d.redis.Snapshot(t.Context()))(t)
	c.grant(n, users(21, 60))
	require.NoError(t, n.Stop()) // and with it goes the memory of how far the gate had got
	require.NoError(t, d.redis.RestartFrom(snapshot))
	require.NoError(t, n.Restart())

	assert.Equal(t, tally{"ISSUED": 40, "SOLD_OUT": 60}, c.insist(users(101, 200), n))
	assert.Equal(t, tally{"ALREADY_ISSUED": 60}, c.insist(users(1, 60), n))
	assert.Len(t, c.winners(), 100)
	assert.Equal(t, 100, c.rows(t))
}

func TestRevokeThatRedisLosesUnseenBehindAProxyIsLoadedAgain(t *testing.T) {
	t.Parallel()
	d := deployManaged(t, opaque)
	n := d.serve()
	c := n.stock(10)
	c.grant(n, users(1, 2))
	c.requireKept(2)
	snapshot := must(d.redis.Snapshot(t.Context()))(t)
	require.Equal(t, "revoked", c.act(n, "revoke", "user-1", ""))
	require.NoError(t, n.Stop())
	require.NoError(t, d.redis.RestartFrom(snapshot))
	require.NoError(t, n.Restart())

	until(t, func() bool { return c.claim(n, "user-1").Code == "REVOKED" })
	assert.Contains(t, n.Log(), "Redis has lost writes")
}

func TestManyHoldersAreReloadedWithinALimitOnArguments(t *testing.T) {
	t.Parallel()
	d := deployManaged(t, testbed.ManagedOptions{MaxArgs: 3900})
	n := d.serve()
	c := n.stock(5001)
	c.grant(n, users(1, 5000))
	c.requireKept(5000)
	require.NoError(t, d.redis.Client().FlushAll(t.Context()).Err())

	assert.Equal(t, tally{"ALREADY_ISSUED": 2, "ISSUED": 1}, c.insist(users(4999, 5001), n))
	c.requireKept(5001)
	assert.Zero(t, d.run("audit", "--wait").status)
}

func TestALongLedgerIsWrittenAfterACrashOnRedis60(t *testing.T) {
	t.Parallel()
	const wins = 40 // an entry each, and more than one step of reading takes
	d := deployManaged(t, testbed.ManagedOptions{NoExclusiveRanges: true, Info: map[string]string{"redis_version": "6.0.14"}})
	n := d.serve()
	c := n.stock(wins)
	release := d.holdRows()
	for _, user := range users(1, wins) {
		c.win(n, user)
	}
	n.Kill()
	release()
	require.NoError(t, n.Restart())
	c.requireKept(wins)
}

func TestNodesThatAnnounceIPsMayHaveACertificateForTheURLsHost(t *testing.T) {
	t.Parallel()
	options := testbed.RedisOptions{NoFsync: true, TLS: true, NameOnly: true}
	try := func(t *testing.T, byIP, caFile string) {
		d := deployAt(t, strings.ReplaceAll(byIP, "127.0.0.1", "localhost"), testbed.DatabaseFor(t))
		d.flags = append(d.flags, "--redis-ca", caFile)
		smallDrop(t, d.serve())
		assert.Contains(t, d.refusal("--redis", byIP), "certificate", "a certificate for none of the URL's hosts")
		assert.Contains(t, d.refusal("--redis-ca="), "certificate", "the right name from an unknown authority")
	}
	t.Run("cluster", func(t *testing.T) {
		cluster := testbed.ClusterFor(t, options)
		try(t, cluster.URL(), cluster.CAFile)
	})
	t.Run("sentinel", func(t *testing.T) {
		sentinel := testbed.SentinelFor(t, options)
		try(t, sentinel.URL(), sentinel.CAFile)
	})
}
