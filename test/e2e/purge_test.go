package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

// used makes a freed coupon whose issuances are valid for a day, with rows in every table.
func (n *instance) used(holders int) *coupon {
	c := n.create(client.Terms{TotalQuantity: int64(holders), ValidityDays: 1})
	c.grant(n, users(1, holders))
	require.Equal(c.t, "redeemed by A", c.act(n, "redeem", "user-1", "A"))
	require.Equal(c.t, "issued", c.act(n, "release", "user-2", "B"))
	c.free(n)
	return c
}

// expire stands in for the passing of a day.
func (c *coupon) expire(where string) {
	c.d.exec("UPDATE issuances SET expires_at = issued_at WHERE coupon_id = ? AND "+where, c.ID)
}

// allRows counts a coupon's rows in the tables that a purge empties.
func (c *coupon) allRows() (rows int) {
	for _, table := range []string{"issuances", "releases", "history"} {
		rows += c.d.number(c.t, "SELECT COUNT(*) FROM "+table+" WHERE coupon_id = ?", c.ID)
	}
	return rows
}

func TestPurgeDeletesOnlyWhatIsFinishedAndAskedFor(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *deployment{"mysql": deploy, "embedded": embed} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			n := d.serve()
			named, other, refundable, live := n.used(4500), n.used(3), n.used(3), n.stock(1)
			require.Equal(t, "revoked", other.act(n, "revoke", "user-3", ""))
			require.NoError(t, n.Stop())
			named.expire("TRUE")
			other.expire("status <> 'revoked'")
			refundable.expire("status <> 'redeemed'")
			counts := func() []int { return []int{named.allRows(), other.allRows(), refundable.allRows(), live.allRows()} }
			before := counts()

			listed := d.run("purge")
			assert.Zero(t, listed.status, listed.stderr)
			assert.Contains(t, listed.stdout, fmt.Sprintf(`coupon %d "Spring sale" is finished: 4500 issued`, named.ID))
			assert.Contains(t, listed.stdout, fmt.Sprintf(`coupon %d "Spring sale" is kept: serial 1 is valid until`, refundable.ID))
			for wrong, cause := range map[string]string{
				fmt.Sprint(refundable.ID): "valid until", fmt.Sprint(live.ID): "not archived", "typo": "no such coupon", "--all": "not both",
			} {
				refused := d.run("purge", fmt.Sprint(named.ID), wrong)
				assert.Equal(t, 2, refused.status)
				assert.Contains(t, refused.stderr, cause)
			}
			require.Equal(t, before, counts())

			assert.Contains(t, d.run("purge", fmt.Sprint(named.ID)).stdout, fmt.Sprint(before[0], " rows deleted"))
			assert.Equal(t, []int{0, before[1], before[2], before[3]}, counts())
			assert.Contains(t, d.run("purge", fmt.Sprint(named.ID)).stdout, " 0 rows deleted")
			assert.Zero(t, d.run("purge", "--all").status)
			assert.Equal(t, []int{0, 0, before[2], before[3]}, counts())

			n = d.serve()
			assert.EqualValues(t, 4500, must(n.api.Get(t.Context(), named.ID))(t).IssuedQuantity)
			assert.True(t, must(n.api.Audit(t.Context(), named.ID))(t).OK)
			assert.Equal(t, "ENDED", named.claim(n, "user-1").Code)
		})
	}
}

func TestAPurgeThatIsCutShortPassesTheAuditAndIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.used(2500)
	c.expire("TRUE")
	d.exec(`CREATE TRIGGER cut BEFORE DELETE ON issuances FOR EACH ROW
		IF OLD.serial = 2400 THEN SIGNAL SQLSTATE '45000'; END IF`)
	assert.Contains(t, d.run("purge", "--all").stderr, "can be run again")
	assert.Equal(t, 500, c.rows(t))
	assert.True(t, must(n.api.Audit(t.Context(), c.ID))(t).OK)

	d.exec("DROP TRIGGER cut")
	assert.Zero(t, d.run("purge", "--all").status)
	assert.Zero(t, c.allRows())
}
