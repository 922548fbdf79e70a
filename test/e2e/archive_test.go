package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

func TestArchiveEndsClaimsWhileWalletAndRedeemGoOn(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(100)
		c.grant(a, users(1, 10))
		assert.Equal(t, "archived", must(a.api.Archive(t.Context(), c.ID))(t).State)
		assert.Equal(t, "ENDED", c.claim(b, "late").Code)
		until(t, func() bool { return must(b.api.Audit(t.Context(), c.ID))(t).Gate == "freed" })

		require.NoError(t, b.Restart())
		for _, n := range []*instance{a, b} {
			assert.Equal(t, tally{"ALREADY_ISSUED": 10, "ENDED": 10}, c.insist(users(1, 20), n))
			assert.Len(t, must(n.api.Wallet(t.Context(), "user-1", client.Cursor{}))(t).Items, 1)
			assert.Equal(t, "redeemed by A", c.act(n, "redeem", "user-1", "A"))
			assert.Len(t, must(n.api.AllIssuances(t.Context(), c.ID))(t), 10)
			assert.Equal(t, "ENDED", c.patch(n, `{"paused": true}`).code())
			assert.EqualValues(t, 10, must(n.api.Archive(t.Context(), c.ID))(t).IssuedQuantity, "archiving is safe to repeat")
		}
		c.requireKept(10)
	})
}

func TestArchiveFreesRedisOnlyOnceTheLedgerIsWritten(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(100)
	release := d.holdRows()
	c.grant(a, users(1, 60))
	must(b.api.Archive(t.Context(), c.ID))(t)
	assert.Positive(t, d.ledgerEntries(t))
	assert.Equal(t, tally{"ALREADY_ISSUED": 60, "ENDED": 10}, c.rush(users(1, 70), a, b))

	gateKeys := func(t require.TestingT) (keys []string) {
		for _, name := range []string{"state", "holders", "ledger"} {
			keys = append(keys, d.keys(t, fmt.Sprintf("coupond:*}:%d:*:%s", c.ID, name))...)
		}
		return keys
	}
	require.Len(t, gateKeys(t), 3)

	release()
	c.requireKept(60)
	eventually(t, func(t *assert.CollectT) { assert.Empty(t, gateKeys(t)) })
	assert.Equal(t, tally{"ALREADY_ISSUED": 60, "ENDED": 10}, c.insist(users(1, 70), a, b))
	assert.Empty(t, gateKeys(t), "claims must not load the gate again")
}
