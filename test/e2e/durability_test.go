package e2e

import (
	"net"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

var configSet = regexp.MustCompile(`CONFIG SET ([\w-]+) (\w+)`)

// followAdvice runs the commands in a start-up refusal, as an operator would.
func followAdvice(t *testing.T, redis *testbed.Redis, advice string) {
	t.Helper()
	commands := configSet.FindAllStringSubmatch(advice, -1)
	require.NotEmpty(t, commands, advice)
	for _, command := range commands {
		require.NoError(t, redis.Client().ConfigSet(t.Context(), command[1], command[2]).Err())
	}
}

func smallDrop(t *testing.T, n *instance) *coupon {
	t.Helper()
	c := n.stock(20)
	assert.Equal(t, tally{"ISSUED": 20, "SOLD_OUT": 30}, c.rush(users(1, 50), n))
	c.requireKept(20)
	return c
}

func TestUnsafeRedisIsRefusedWithTheCommandsThatFixIt(t *testing.T) {
	t.Parallel()
	for setting, options := range map[string]testbed.RedisOptions{
		"appendonly":                {NoFsync: true},
		"appendfsync":               {Args: []string{"--appendfsync", "everysec"}},
		"no-appendfsync-on-rewrite": {Args: []string{"--no-appendfsync-on-rewrite", "yes"}},
		"maxmemory-policy":          {Args: []string{"--maxmemory-policy", "allkeys-lru"}},
	} {
		t.Run(setting, func(t *testing.T) {
			d := deployOn(t, testbed.RedisFor(t, options), testbed.DatabaseFor(t))
			before := must(d.redis.Client().ConfigGet(t.Context(), setting).Result())(t)
			advice := d.refusal("--durability=aof")
			assert.Contains(t, advice, "CONFIG SET "+setting)
			assert.Equal(t, before, d.redis.Client().ConfigGet(t.Context(), setting).Val(), "coupond must leave the setting alone")

			followAdvice(t, d.redis, advice)
			smallDrop(t, d.serve("--durability=aof"))
		})
	}
}

func TestEvictingRedisIsRefusedAtEveryLevel(t *testing.T) {
	t.Parallel()
	redis := testbed.RedisFor(t, testbed.RedisOptions{Args: []string{"--maxmemory-policy", "allkeys-lfu", "--rename-command", "CONFIG", ""}})
	d := deployOn(t, redis, testbed.DatabaseFor(t))
	for _, level := range []string{"aof", "replica", "commit", "memory"} {
		assert.Contains(t, d.refusal("--durability", level), "maxmemory-policy noeviction")
	}
}

func TestRedisThatBlocksConfigServesAllButAOF(t *testing.T) {
	t.Parallel()
	blocked := []string{"--rename-command", "CONFIG", ""}
	primary := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true, Args: blocked})
	replica := replicaOf(t, primary)
	d := deployOn(t, primary, testbed.DatabaseFor(t))

	assert.Regexp(t, `CONFIG GET.*--durability=commit`, d.refusal("--durability=aof"))
	for _, level := range []string{"replica", "commit", "memory"} {
		smallDrop(t, d.serve("--durability", level))
	}
	assert.Contains(t, d.refusal("--redis", replica.URL(), "--durability=commit"), "not a primary")
}

func TestReplicaLevelIsRefusedWithoutEnoughReplicas(t *testing.T) {
	t.Parallel()
	advice := deploy(t).refusal("--durability=replica")
	assert.Contains(t, advice, "0 online")
	assert.Contains(t, advice, "--durability=commit")
}

func TestAOFAndMemoryAnswerBeforeTheRowExists(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"aof", "memory"} {
		t.Run(level, func(t *testing.T) {
			d := deploy(t)
			n := d.serve("--durability", level)
			c := n.stock(10)
			release := d.holdRows()
			c.win(n, "winner")
			assert.Equal(t, "ALREADY_ISSUED", c.claim(n, "winner").Code)
			assert.Zero(t, c.rows(t))
			release()
			c.requireKept(1)
		})
	}
}

// A kill leaves the page cache intact, so this shows the log is written, not synced.
func TestAOFKeepsWinsWhenRedisAndTheInstanceDieTogether(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(1000)
	release := d.holdRows()
	c.grant(n, users(1, 600))
	n.Kill()
	require.NoError(t, d.redis.Restart())
	release()
	require.Zero(t, c.rows(t), "only Redis may have the wins")

	require.NoError(t, n.Restart())
	assert.Equal(t, tally{"ALREADY_ISSUED": 600, "ISSUED": 400, "SOLD_OUT": 100}, c.insist(users(1, 1100), n))
	c.requireKept(1000)
}

func TestCommitShowsNothingWhileMySQLIsPaused(t *testing.T) {
	t.Parallel()
	d := deployAlone(t)
	a, b := d.serve("--durability=commit"), d.serve("--durability=commit")
	c := a.stock(10)
	c.win(a, "stored")
	require.Equal(t, 1, c.rows(t), "the row comes before the answer")
	c.requireKept(1)

	d.database.Server.Pause()
	assert.Equal(t, "OUTCOME_UNKNOWN", c.claim(a, "unstored").Code)
	repeats := together(2, 2, func(i int) string { return http.StatusText(c.claim([]*instance{a, b}[i], "unstored").Status) })
	assert.Equal(t, tally{"Service Unavailable": 2}, repeats)
	assert.Equal(t, "UNAVAILABLE", codeOf(b.api.Holding(t.Context(), c.ID, "unstored")))
	assert.Len(t, c.winners(), 1)
	assert.Equal(t, "ALREADY_ISSUED", c.claim(b, "stored").Code, "what is stored can still be shown")

	d.database.Server.Resume()
	assert.Equal(t, tally{"ALREADY_ISSUED": 1}, c.insist([]string{"unstored"}, b))
	c.requireKept(2)
}

func TestReplicaLevelWaitsForTheStoreWhileTheReplicaIsGone(t *testing.T) {
	t.Parallel()
	primary := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true})
	replica := replicaOf(t, primary)
	d := deployOn(t, primary, testbed.DatabaseFor(t))
	n := d.serve("--durability=replica")
	c := n.stock(10)

	release := d.holdRows()
	c.insist([]string{"replicated"}, n)
	require.Len(t, c.winners(), 1, "a replica's copy is enough")
	replica.Kill()
	for range 2 {
		assert.Equal(t, client.Answer{Status: http.StatusServiceUnavailable, Code: "OUTCOME_UNKNOWN", RetryAfter: time.Second}, c.claim(n, "nowhere"))
	}

	release()
	assert.Equal(t, tally{"ALREADY_ISSUED": 1, "ISSUED": 1}, c.insist([]string{"nowhere", "committed"}, n))
	assert.Equal(t, 3, c.rows(t), "without a replica the rows come before the answers")
	c.requireKept(3)
}

func replicaOf(t *testing.T, primary *testbed.Redis) *testbed.Redis {
	t.Helper()
	host, port, err := net.SplitHostPort(primary.Addr)
	require.NoError(t, err)
	return testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true, Args: []string{"--replicaof", host, port}})
}
