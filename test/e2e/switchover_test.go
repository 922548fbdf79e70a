package e2e

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

func TestReadsFollowThePrimaryThroughASwitchover(t *testing.T) {
	t.Parallel()
	pair := testbed.MySQLPairFor(t, testbed.MySQLOptions{Fast: true})
	d := deployOn(t, testbed.RedisFor(t, testbed.RedisOptions{}), pair.DatabaseFor(t))
	a, b := d.serve(), d.serve()
	c := a.stock(10)
	c.win(a, "early")
	c.requireKept(1)

	// Steady reads keep b's connections to the old primary from going idle.
	var readers sync.WaitGroup
	t.Cleanup(readers.Wait)
	readers.Go(func() {
		for t.Context().Err() == nil {
			_, _ = b.crowd.Holding(t.Context(), c.ID, "early")
		}
	})

	for i, user := range []string{"after the switch", "after the switch back"} {
		require.NoError(t, pair.Switchover(t.Context()))
		require.Equal(t, tally{"ISSUED": 1}, c.insist([]string{user}, a))
		c.requireKept(2 + i)
		until(t, func() bool { return c.act(a, "redeem", user, "A") == "redeemed by A" })

		assert.Equal(t, "redeemed", must(b.api.Holding(t.Context(), c.ID, user))(t).Status)
		assert.Len(t, must(b.api.Wallet(t.Context(), user, client.Cursor{}))(t).Items, 1)
		assert.Contains(t, b.call(http.MethodGet, c.path("/issuances?format=csv"), "").body, user)
		assert.Len(t, b.history(c, "").Items, 2+i)
		created := a.create(client.Terms{TotalQuantity: 1, Name: user})
		assert.Equal(t, user, must(b.api.Get(t.Context(), created.ID))(t).Name)
	}

	assert.Contains(t, d.refusal("--mysql", d.database.DSNVia(pair.Standby.Addr)), "read-only")
}
