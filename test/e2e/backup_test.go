package e2e

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

// adoptGap is how far `adopt --restored` moves IDs, serials and history numbers ahead.
const adoptGap = 1_000_000

// copyTables does what a dump and its loading do. Both databases are on one server.
func copyTables(t *testing.T, from, to *testbed.Database) {
	t.Helper()
	var tables []string
	require.NoError(t, from.DB.SelectContext(t.Context(), &tables, "SHOW TABLES"))
	for _, table := range tables {
		var create string
		require.NoError(t, from.DB.QueryRowContext(t.Context(), "SHOW CREATE TABLE "+table).Scan(new(string), &create))
		fill := fmt.Sprintf("INSERT INTO %[1]s SELECT * FROM %[2]s.%[1]s", table, from.Name)
		for _, statement := range []string{"DROP TABLE IF EXISTS " + table, create, fill} {
			must(to.DB.ExecContext(t.Context(), statement))(t)
		}
	}
}

// backUp copies the store while its one instance runs, and lets the copy get a few heartbeats old.
func (d *deployment) backUp() *testbed.Database {
	d.t.Helper()
	backup := testbed.DatabaseFor(d.t)
	copyTables(d.t, d.database, backup)
	const beats = "SELECT beats FROM instances"
	then := d.number(d.t, beats)
	until(d.t, func() bool { return d.number(d.t, beats) >= then+3 })
	return backup
}

func TestRestoredBackupIsRefusedUntilItIsAdoptedAndThenHeld(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	archived, live := n.stock(100), n.stock(100)
	backup := d.backUp()
	archived.grant(n, users(1, 100))
	archived.free(n)
	eventually(t, func(t *assert.CollectT) { assert.Empty(t, d.keys(t, archived.key("holders"))) })
	live.grant(n, users(1, 60))
	lost := n.stock(10)
	require.NoError(t, n.Stop())

	copyTables(t, backup, d.database)
	require.Contains(t, d.refusal(), "coupond adopt")
	o := d.follow("Restoring MySQL")
	o.do("adopt")
	n = o.serve(d)
	assert.Equal(t, tally{"PAUSED": 100}, archived.insist(users(101, 200), n))
	assert.Equal(t, tally{"ALREADY_ISSUED": 60, "PAUSED": 10}, live.insist(users(1, 70), n), "Redis still had these wins")
	held := assertHoldIsExplained(t, n, archived)
	assert.Contains(t, held.Reason, "restore")

	must(n.api.Archive(t.Context(), archived.ID))(t)
	o.Export("HOLD", held.ID)
	o.do("resume")
	o.do("audit")
	assert.Equal(t, tally{"ENDED": 100}, archived.insist(users(101, 200), n))
	live.requireKept(60)
	assert.Equal(t, tally{"ISSUED": 40, "SOLD_OUT": 10}, live.insist(users(61, 110), n))
	assert.Greater(t, live.winners()[60].Serial, int64(adoptGap), "a serial that a lost win may have had")

	assert.Equal(t, "COUPON_NOT_FOUND", codeOf(n.api.Get(t.Context(), lost.ID)))
	created := n.stock(10)
	assert.Greater(t, created.ID, int64(adoptGap))
	history := decode[client.Page[struct{ ID int64 }]](t, n.call(http.MethodGet, created.path("/history"), ""))
	assert.Greater(t, history.Items[0].ID, int64(adoptGap))
	assert.Zero(t, d.run("audit", "--wait").status)
}

func TestInstanceExitsWhenItsStoreIsRestoredUnderIt(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n, link := d.serveThroughProxy()
	c := n.stock(100)
	backup := d.backUp()
	c.grant(n, users(1, 60))
	c.requireKept(60)

	link.Sever()
	copyTables(t, backup, d.database)
	require.NoError(t, link.Heal())
	until(t, func() bool { return !n.Running() })
	assert.Error(t, n.Stop(), "the exit status")
	assert.Contains(t, n.Log(), "coupond adopt")
	assert.Contains(t, d.refusal(), "coupond adopt", "a supervisor would start it again")
}

func TestRestoredDataFolderIsAdoptedAndHeld(t *testing.T) {
	t.Parallel()
	d, restored := embed(t), embed(t)
	n := d.serve()
	c := n.stock(100)
	c.grant(n, users(1, 10))
	require.NoError(t, n.Stop())
	require.NoError(t, os.CopyFS(restored.folder(), os.DirFS(d.folder())))

	o := restored.follow("Restoring a data folder")
	o.Export("FOLDER", restored.folder())
	o.do("adopt")
	n = o.serve(restored)
	assert.Equal(t, tally{"ALREADY_ISSUED": 10, "PAUSED": 10}, c.insist(users(1, 20), n))
	require.Empty(t, n.resume(assertHoldIsExplained(t, n, c).ID).code())
	assert.Equal(t, tally{"ISSUED": 10}, c.insist(users(11, 20), n))
	assert.Greater(t, c.winners()[10].Serial, int64(adoptGap))
	assert.Greater(t, n.stock(10).ID, int64(adoptGap))
}

// folder is an embedded deployment's data folder.
func (d *deployment) folder() string { return d.flags[1] }

func TestCopyOnProductionsRedisIsRefusedUntilItIsAdopted(t *testing.T) {
	t.Parallel()
	production := deploy(t)
	n := production.serve()
	c := n.stock(100)
	c.grant(n, users(1, 10))
	c.requireKept(10)
	staging := deployOn(t, production.redis, production.backUp())
	require.Contains(t, staging.refusal(), "coupond adopt")

	o := production.follow("A staging copy")
	o.Export("STAGING_REDIS", staging.redis.URL())
	o.Export("STAGING_MYSQL", staging.database.DSN())
	o.do("adopt")
	tester := o.serve(staging)
	copied := &coupon{Coupon: c.Coupon, t: t, d: staging, shown: map[string]client.Issuance{}}
	assert.Equal(t, tally{"ALREADY_ISSUED": 10}, copied.insist(users(1, 10), tester))
	assert.Equal(t, tally{"ISSUED": 90, "SOLD_OUT": 10}, copied.insist(users(1001, 1100), tester))
	copied.requireKept(100)

	assert.Equal(t, tally{"ISSUED": 90, "SOLD_OUT": 10}, c.rush(users(11, 110), n))
	c.requireKept(100)
	assert.Zero(t, production.run("audit").status)
	assert.Zero(t, staging.run("audit").status)
}

func TestAdoptRefusesAStoreWhoseInstanceRuns(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(100)
	for _, kind := range []string{"--copy", "--restored"} {
		adopted := d.run("adopt", kind)
		assert.Equal(t, 2, adopted.status)
		assert.Regexp(t, `(?i)\bstop`, adopted.stderr)
	}
	throughout(time.Second, func() { require.Zero(t, n.hold()) })
	assert.EqualValues(t, 1, c.win(n, "ann").Serial)
}

func TestCopyIsNotAdoptedAsARestoreWhileItsOriginalRuns(t *testing.T) {
	t.Parallel()
	production := deploy(t)
	production.serve()
	staging := deployOn(t, production.redis, production.backUp())
	adopted := staging.run("adopt", "--restored")
	assert.Equal(t, 2, adopted.status, adopted.stdout)
	assert.Contains(t, staging.refusal(), "coupond adopt")
}
