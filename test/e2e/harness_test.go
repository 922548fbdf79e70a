package e2e

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"coupond/test/testbed"
)

const (
	// patience bounds every wait. It is long because the machine may be crowded.
	patience  = 90 * time.Second
	pollEvery = 25 * time.Millisecond
	// recoveryTime is several times what a small recovery takes when nothing holds it up.
	recoveryTime = 2 * time.Second
	// parallelTests exceeds the cores, since most tests wait on a lease or a server.
	parallelTests = "6"
)

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		panic(err)
	}
	defer closeSharedBroker()
	testbed.Main(m)
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, pollEvery)
}

// until polls on the test's own goroutine, so that done may fail the test.
func until(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollEvery) {
		require.True(t, time.Now().Before(deadline), "still waiting after %s", patience)
	}
}

// throughout repeats a check for a while. Unlike assert.Never, it leaves no call in flight.
func throughout(span time.Duration, check func()) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(pollEvery) {
		check()
	}
}

// deployment is one gate and one store.
type deployment struct {
	t *testing.T
	// flags lead any command to the servers. A later flag overrides an earlier one.
	flags []string
	db    *sqlx.DB
	// These are nil when embedded, and redis also for Sentinel and Cluster.
	redis    *testbed.Redis
	database *testbed.Database
}

// deploy makes a deployment of a Redis of its own and a database on the shared MySQL.
func deploy(t *testing.T) *deployment {
	t.Helper()
	return deployOn(t, testbed.RedisFor(t, testbed.RedisOptions{}), testbed.DatabaseFor(t))
}

// deployAlone is deploy with a MySQL that the test may pause or measure.
func deployAlone(t *testing.T) *deployment {
	t.Helper()
	mysql := testbed.MySQLFor(t, testbed.MySQLOptions{Fast: true})
	return deployOn(t, testbed.RedisFor(t, testbed.RedisOptions{}), mysql.DatabaseFor(t))
}

func deployOn(t *testing.T, redis *testbed.Redis, database *testbed.Database) *deployment {
	d := deployAt(t, redis.URL(), database)
	d.redis = redis
	return d
}

func deployAt(t *testing.T, redisURL string, database *testbed.Database) *deployment {
	return &deployment{t: t, flags: []string{"--redis", redisURL, "--mysql", database.DSN()}, db: database.DB, database: database}
}

func embed(t *testing.T) *deployment {
	t.Helper()
	folder := t.TempDir()
	db, err := sqlx.Open("sqlite", "file:"+filepath.Join(folder, "coupond.db")+"?_pragma=busy_timeout(10000)")
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &deployment{t: t, flags: []string{"--data", folder}, db: db}
}

// inBothModes runs a test on two instances of a MySQL deployment, and again with
// one embedded instance in both roles.
func inBothModes(t *testing.T, test func(t *testing.T, a, b *instance), flags ...string) {
	t.Helper()
	t.Parallel()
	t.Run("mysql", func(t *testing.T) {
		d := deploy(t)
		test(t, d.serve(flags...), d.serve(flags...))
	})
	t.Run("embedded", func(t *testing.T) {
		n := embed(t).serve(flags...)
		test(t, n, n)
	})
}

// number runs a query that yields one.
func (d *deployment) number(t require.TestingT, query string, args ...any) (n int) {
	require.NoError(t, d.db.GetContext(d.t.Context(), &n, query, args...))
	return n
}

func (d *deployment) exec(query string, args ...any) {
	d.t.Helper()
	_, err := d.db.ExecContext(d.t.Context(), query, args...)
	require.NoError(d.t, err)
}

// holdRows makes every insert of an issuance wait, while the rest of MySQL works.
func (d *deployment) holdRows() (release func()) {
	d.t.Helper()
	conn, err := d.db.Conn(d.t.Context())
	require.NoError(d.t, err)
	_, err = conn.ExecContext(d.t.Context(), "LOCK TABLES issuances READ")
	require.NoError(d.t, err)
	release = sync.OnceFunc(func() {
		_, err := conn.ExecContext(context.WithoutCancel(d.t.Context()), "UNLOCK TABLES")
		assert.NoError(d.t, errors.Join(err, conn.Close()))
	})
	d.t.Cleanup(release)
	return release
}

// ledgerEntries counts the entries in the ledgers of all coupons.
func (d *deployment) ledgerEntries(t require.TestingT) (entries int64) {
	for _, key := range d.keys(t, "coupond:*:ledger") {
		n, err := d.redis.Client().XLen(d.t.Context(), key).Result()
		require.NoError(t, err)
		entries += n
	}
	return entries
}

func (d *deployment) keys(t require.TestingT, pattern string) []string {
	keys, err := d.redis.Client().Keys(d.t.Context(), pattern).Result()
	require.NoError(t, err)
	return keys
}

// exit is how a command ended.
type exit struct {
	status         int
	stdout, stderr string
}

func binary(t *testing.T) string {
	t.Helper()
	path, err := testbed.BuildCoupond(t.Context())
	require.NoError(t, err)
	return path
}

// run runs coupond to its end.
func run(t *testing.T, args ...string) exit {
	t.Helper()
	return runIn(t, nil, args...)
}

// runIn is run with variables added to the environment.
func runIn(t *testing.T, environ []string, args ...string) exit {
	t.Helper()
	path := binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &stdout, &stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "COUPOND_") })
	cmd.Env = append(cmd.Env, environ...)
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		assert.NoError(t, err)
	}
	return exit{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// run runs a command, with its flags, on the deployment's servers.
func (d *deployment) run(args ...string) exit {
	d.t.Helper()
	return run(d.t, slices.Concat(args, d.flags)...)
}

// refusal returns the one line with which `coupond serve` declines to start.
func refusal(t *testing.T, flags ...string) string {
	t.Helper()
	got := run(t, slices.Concat([]string{"serve", "--listen", "127.0.0.1:0", "--admin-key", testbed.AdminKey}, flags)...)
	assert.Equal(t, 2, got.status, got.stderr)
	assert.Empty(t, got.stdout)
	assert.Regexp(t, `^coupond: [^\n]+\n$`, got.stderr)
	return got.stderr
}

func (d *deployment) refusal(flags ...string) string {
	d.t.Helper()
	return refusal(d.t, slices.Concat(d.flags, flags)...)
}

// deadAddr returns a port that is this test's, and on which nothing listens.
func deadAddr(t *testing.T) *testbed.Port {
	t.Helper()
	port, err := testbed.ReservePort()
	require.NoError(t, err)
	t.Cleanup(port.Release)
	return port
}
