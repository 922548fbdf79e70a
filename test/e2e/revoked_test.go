package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

// assertOnlyUser1IsRevoked asks each instance about user-1 and user-2, alone and in a batch.
func (c *coupon) assertOnlyUser1IsRevoked(when string, on ...*instance) {
	t := c.t
	t.Helper()
	for _, n := range on {
		assert.Equal(t, tally{"REVOKED": 1}, c.insist(users(1, 1), n), when)
		assert.Equal(t, client.Answer{Status: http.StatusConflict, Code: "REVOKED"}, c.claim(n, "user-1"), when)
		batch := must(n.api.IssueBatch(t.Context(), c.ID, users(1, 2)))(t)
		assert.Equal(t, client.Answer{Code: "REVOKED"}, batch[0], when)
		assert.Equal(t, "ALREADY_ISSUED", batch[1].Code, when)
	}
}

func TestRevokedUserIsToldSoUntilAndAfterArchiving(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(3)
		c.grant(a, users(1, 2))
		require.Equal(t, "revoked", c.act(a, "revoke", "user-1", ""))
		c.assertOnlyUser1IsRevoked("straight after the revoke", b, a)

		assert.Equal(t, tally{"ISSUED": 1, "SOLD_OUT": 199}, c.insist(users(3, 202), a, b), "a revoke puts no stock back")
		c.assertOnlyUser1IsRevoked("after the sell-out", a, b)

		require.NoError(t, b.Stop())
		require.NoError(t, b.Restart())
		c.assertOnlyUser1IsRevoked("after a restart", b)

		c.free(a)
		c.assertOnlyUser1IsRevoked("after archiving", a, b)

		require.Equal(t, "revoked", c.act(a, "revoke", "user-2", ""))
		assert.Equal(t, "REVOKED", c.claim(b, "user-2").Code, "a revoke after archiving")
		c.requireKept(3)
	})
}

func TestRevokeOutlastsWhatRedisForgets(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(10)
	c.grant(a, users(1, 2))
	c.requireKept(2)
	// This has the same holders and serials as the store will have.
	beforeTheRevoke := must(d.redis.Snapshot(t.Context()))(t)
	require.Equal(t, "revoked", c.act(a, "revoke", "user-1", ""))

	require.NoError(t, d.redis.RestartFrom(beforeTheRevoke))
	c.assertOnlyUser1IsRevoked("after an old snapshot", b, a)
	d.flush()
	c.assertOnlyUser1IsRevoked("after a flush", b, a)
	assert.Zero(t, d.run("audit", "--wait").status)
}
