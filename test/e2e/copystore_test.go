package e2e

import (
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

func (d *deployment) copyTo(dsn string) exit {
	d.t.Helper()
	return run(d.t, slices.Concat([]string{"copy-store", "--mysql", dsn}, d.flags)...)
}

func TestCopyStoreMovesAFolderWholeAndOnlyOnce(t *testing.T) {
	t.Parallel()
	folder, moved := embed(t), deploy(t)
	n := folder.serve()
	c := n.create(client.Terms{Key: "새해", Name: `새해 🎉 '\`, TotalQuantity: 6010, ValidityDays: 7})
	c.grant(n, append(users(1, 6000), "Ann", "ann", "ánn", "007", `'\"?`))
	c.edit(n, `{"metadata": {"할인": 20}}`)
	require.Equal(t, "redeemed by A", c.act(n, "redeem", "Ann", "A"))
	require.Equal(t, "issued", c.act(n, "release", "ann", "B"))
	require.Equal(t, "revoked", c.act(n, "revoke", "007", ""))
	answers := func(n *instance) (bodies []string) {
		for _, path := range []string{"", "/history", "/issuances?format=csv"} {
			bodies = append(bodies, regexp.MustCompile(`"server_time":"[^"]+"`).ReplaceAllString(n.call(http.MethodGet, c.path(path), "").body, ""))
		}
		return bodies
	}
	before := answers(n)
	assert.Contains(t, folder.copyTo(moved.database.DSN()).stderr, "another coupond is using it")
	n.Kill()
	folder.exec(`INSERT INTO dead_letters (fingerprint, parked_at, reason, source, payload)
		VALUES ('a', '2027-01-01 00:00:00.001', 'empty', 't/0/0', x''), ('b', '2027-01-01 00:00:00.002', 'binary', 't/0/1', x'ff00')`)
	folder.exec("UPDATE sqlite_sequence SET seq = 41 WHERE name = 'coupons'")

	copied := folder.copyTo(moved.database.DSN())
	require.Zero(t, copied.status, copied.stderr)
	assert.Contains(t, copied.stdout, "issuances: 6005 rows copied and verified")
	assert.Contains(t, folder.refusal(), "has moved this store to MySQL")
	assert.Contains(t, folder.copyTo(testbed.DatabaseFor(t).DSN()).stderr, "has moved this store to MySQL")

	n, c.d = moved.serve(), moved
	until(t, func() bool { return c.claim(n, "user-1").Code == "ALREADY_ISSUED" })
	assert.Equal(t, before, answers(n))
	assert.Equal(t, tally{"ALREADY_ISSUED": 5, "ISSUED": 5, "SOLD_OUT": 5}, c.insist(users(5996, 6010), n))
	c.requireKept(6010)
	assert.Equal(t, "ORDER_RELEASED", c.act(n, "redeem", "ann", "B"))
	assert.EqualValues(t, 42, n.stock(1).ID)
	assert.Equal(t, 2, moved.number(t, "SELECT COUNT(*) FROM dead_letters WHERE payload IN ('', x'ff00')"))
}

func TestAnInterruptedCopyIsNeverServedAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	folder, moved := embed(t), deploy(t)
	n := folder.serve()
	c := n.stock(10)
	c.win(n, "ann")
	require.NoError(t, n.Stop())
	cutAt := func(statement string) {
		proxy := testbed.ProxyFor(t, moved.database.Server.Addr)
		proxy.OnRequest(statement, proxy.Sever)
		require.Equal(t, 2, folder.copyTo(moved.database.DSNVia(proxy.Addr)).status)
		assert.Contains(t, moved.refusal(), "unfinished copy")
	}

	cutAt("INSERT INTO issuances")
	n = folder.serve()
	c.win(n, "bob")
	require.NoError(t, n.Stop())
	stranger := embed(t)
	require.NoError(t, stranger.serve().Stop())
	assert.Contains(t, stranger.copyTo(moved.database.DSN()).stderr, "another folder")

	cutAt("DROP TABLE unfinished_copy")
	assert.Contains(t, folder.refusal(), "has moved this store to MySQL")
	require.Zero(t, folder.copyTo(moved.database.DSN()).status)
	assert.Contains(t, stranger.copyTo(moved.database.DSN()).stderr, "not empty")
	assert.Equal(t, tally{"ALREADY_ISSUED": 2, "ISSUED": 1}, c.insist([]string{"ann", "bob", "cy"}, moved.serve()))
}

func TestCopyStoreRefusesACopyThatDiffers(t *testing.T) {
	t.Parallel()
	folder, moved := embed(t), deploy(t)
	n := folder.serve()
	n.stock(1).win(n, "ann")
	require.NoError(t, n.Stop())
	folder.exec("UPDATE issuances SET issued_at = '2027-01-01 00:00:00.0004'") // MySQL rounds it in silence

	assert.Contains(t, folder.copyTo(moved.database.DSN()).stderr, "table issuances: the 1 rows that MySQL gives back differ")
	assert.Contains(t, moved.refusal(), "unfinished copy")
	folder.serve()
}
