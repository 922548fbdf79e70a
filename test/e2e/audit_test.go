package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

func TestAuditIsRightDuringALiveDrop(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(3000)
		var crowd sync.WaitGroup
		defer crowd.Wait()
		crowd.Go(func() { c.insist(users(1, 3000), a, b) })

		midway := 0
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
			report := must(b.api.Audit(t.Context(), c.ID))(t)
			require.Empty(t, report.Problems)
			if report.Holders == c.TotalQuantity {
				break
			}
			if report.Holders == 0 {
				continue
			}
			// The command cannot open an embedded folder that an instance has locked.
			if midway++; midway == 1 && a != b {
				audited := a.d.run("audit")
				require.Zero(t, audited.status, audited.stdout)
			}
		}
		assert.Positive(t, midway, "audits in mid-drop")
		crowd.Wait()
		c.requireKept(3000)
		assert.Equal(t, client.Report{OK: true, Total: 3000, Gate: "open", Holders: 3000, Rows: 3000, Problems: []string{}},
			must(a.api.Audit(t.Context(), c.ID))(t))
	})
}

func TestAuditFindsATamperedStore(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	sound := n.create(client.Terms{Key: "봄", TotalQuantity: 10})
	tampering := map[string]string{
		"DELETE FROM issuances WHERE coupon_id = ? AND serial = 7":                          "lost: serial 7",
		"UPDATE issuances SET user_id = 'USER-7' WHERE coupon_id = ? AND serial = 7":        "serial 7",
		"UPDATE issuances SET serial = 11 WHERE coupon_id = ? AND serial = 7":               "serial 11",
		"UPDATE issuances SET issued_at = '2020-01-01' WHERE coupon_id = ? AND serial = 7":  "2020-01-01",
		"UPDATE issuances SET expires_at = '2020-01-01' WHERE coupon_id = ? AND serial = 7": "2020-01-01",
		"UPDATE coupons SET issued_quantity = 9 WHERE id = ?":                               "issued_quantity is 9",
		"UPDATE coupons SET total_quantity = 15 WHERE id = ?":                               "total",
	}
	for statement, finding := range tampering {
		c := n.stock(20)
		c.grant(n, users(1, 10))
		c.requireKept(10)
		d.exec(statement, c.ID)

		report := must(n.api.Audit(t.Context(), c.ID))(t)
		assert.False(t, report.OK, statement)
		assert.Contains(t, strings.Join(report.Problems, "\n"), finding, statement)
		audited := d.run("audit", fmt.Sprint(c.ID))
		assert.Equal(t, 1, audited.status, statement)
		assert.Contains(t, audited.stdout, finding, statement)
	}

	all := d.run("audit")
	assert.Equal(t, 1, all.status)
	assert.Equal(t, len(tampering), strings.Count(all.stdout, "BROKEN"))
	assert.Zero(t, d.run("audit", sound.Key).status)
	assert.Equal(t, 2, d.run("audit", "999").status, "an unknown coupon is not a broken promise")
}

func TestAuditOfAnEmbeddedFolder(t *testing.T) {
	t.Parallel()
	d := embed(t)
	n := d.serve()
	smallDrop(t, n)
	require.NoError(t, n.Stop())
	assert.Zero(t, d.run("audit", "--wait").status)

	d.exec("DELETE FROM issuances WHERE serial = 7")
	assert.Equal(t, 1, d.run("audit").status)
}

func TestAuditCountsABacklogAndCanWaitForIt(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(100)
	release := d.holdRows()
	c.grant(n, users(1, 60))

	now := d.run("audit")
	assert.Zero(t, now.status, "a backlog breaks no promise")
	assert.Contains(t, now.stdout, "rows 0, pending 60")
	impatient := d.run("audit", "--wait", "--wait-timeout", "200ms")
	assert.Equal(t, 2, impatient.status)
	assert.Contains(t, impatient.stdout, "unfinished")

	waited := make(chan exit, 1)
	go func() { waited <- d.run("audit", "--wait") }()
	throughout(time.Second, func() { require.Empty(t, waited) })
	release()
	after := <-waited
	assert.Zero(t, after.status)
	assert.Contains(t, after.stdout, "rows 60, pending 0")
}

func TestAuditDoesNotPassAGateThatItCouldNotCompare(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	smallDrop(t, n)
	require.NoError(t, n.Stop())
	require.NoError(t, d.redis.Client().FlushAll(t.Context()).Err())
	assert.Equal(t, 2, d.run("audit").status)

	d.serve()
	assert.Zero(t, d.run("audit", "--wait").status, "a gate opens again without any claim")
}
