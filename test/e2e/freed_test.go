package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// awaitRefusalsFromMemory sends strangers, one at a time, until most cause no SQL statement.
func (c *coupon) awaitRefusalsFromMemory(n *instance) {
	c.t.Helper()
	const strangers = 200
	statements := func() int {
		var name string
		var count int
		require.NoError(c.t, c.d.db.QueryRowContext(c.t.Context(), "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(&name, &count))
		return count
	}
	until(c.t, func() bool {
		before := statements()
		for i := range strangers {
			require.Equal(c.t, "ENDED", c.claim(n, fmt.Sprint("stranger-", i)).Code)
		}
		return statements()-before < strangers/2
	})
}

func TestAFreedCouponRefusesStrangersFromMemoryAndStillKnowsItsHolders(t *testing.T) {
	t.Parallel()
	d := deployAlone(t)
	a, b := d.serve(), d.serve()
	c := a.stock(100)
	c.grant(a, users(1, 50))
	c.free(a)

	c.awaitRefusalsFromMemory(b)
	assert.Equal(t, tally{"ALREADY_ISSUED": 50, "ENDED": 50}, c.rush(users(1, 100), b))

	require.Equal(t, "revoked", c.act(a, "revoke", "user-1", ""))
	assert.Equal(t, "REVOKED", c.claim(b, "user-1").Code)

	// A row that comes late changes the counter, and nothing else of the coupon.
	c.awaitRefusalsFromMemory(b)
	d.exec("INSERT INTO issuances (coupon_id, serial, user_id, issued_at) VALUES (?, 51, 'late', '2027-01-01')", c.ID)
	d.exec("UPDATE coupons SET issued_quantity = 51 WHERE id = ?", c.ID)
	c.awaitRefusalsFromMemory(b)
	until(t, func() bool { return c.claim(b, "late").Code == "ALREADY_ISSUED" })
	c.awaitRefusalsFromMemory(b)
	assert.Equal(t, "ALREADY_ISSUED", c.claim(b, "late").Code)

	c.expire("TRUE")
	require.Zero(t, d.run("purge", fmt.Sprint(c.ID)).status)
	assert.Equal(t, tally{"ENDED": 100}, c.rush(users(1, 100), b))
}

func TestAFreedCouponsNewHolderIsKnownOnceTheRetryHasEnded(t *testing.T) {
	t.Parallel()
	d := deployAlone(t)
	n := d.serve()
	c := n.stock(100)
	c.grant(n, users(1, 10))
	c.free(n)
	crowd := newTraffic(t)
	defer crowd.stop()
	crowd.repeat("stranger", func(int) { assert.Contains(t, orRetry("ENDED"), c.claimBy(n.crowd, "stranger").Code) })

	for _, wronged := range users(101, 105) {
		c.park([]string{wronged})
		c.awaitRefusalsFromMemory(n)
		retried := d.run("dead-letters", "retry")
		require.Zero(t, retried.status, retried.stderr)
		require.Equal(t, "ALREADY_ISSUED", c.claim(n, wronged).Code)
	}
}
