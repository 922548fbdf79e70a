package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

// free archives a coupon, and waits until its gate is gone.
func (c *coupon) free(n *instance) {
	c.t.Helper()
	must(n.api.Archive(c.t.Context(), c.ID))(c.t)
	until(c.t, func() bool { return c.d.number(c.t, "SELECT freed FROM coupons WHERE id = ?", c.ID) == 1 })
}

const friday = `{"key": "friday", "name": "Friday", "total_quantity": 5}`

func TestAnArchivedCouponsKeyIsRefusedUntilItIsCleared(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		old := a.create(client.Terms{Key: "friday", Name: "Friday", TotalQuantity: 5})
		old.win(a, "ann")
		old.free(a)
		for _, refused := range []reply{b.call(http.MethodPost, "/coupons", friday), a.stock(1).patch(b, `{"key": "friday"}`)} {
			require.Equal(t, "KEY_TAKEN", refused.code())
			assert.Contains(t, refused.body, fmt.Sprint("archived coupon ", old.ID))
		}

		assert.Equal(t, "ENDED", old.patch(a, `{"key": null, "total_quantity": 6}`).code())
		for range 2 {
			edited := old.edit(a, `{"key": null, "name": "Last Friday", "access": "backend", "metadata": {"over": true}}`)
			assert.Equal(t, []string{"", "Last Friday", "archived"}, []string{edited.Key, edited.Name, edited.State})
		}
		created := b.call(http.MethodPost, "/coupons", friday)
		require.Equal(t, http.StatusCreated, created.status)
		assert.Equal(t, decode[client.Coupon](t, created).ID, decode[client.Coupon](t, a.call(http.MethodGet, "/coupons/friday", "")).ID)
		assert.Equal(t, "ALREADY_ISSUED", old.claim(b, "ann").Code)
	})
}

func TestAnArchivedCouponsKeyCanBeClearedBeforeItsGateIsFreed(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	old := n.create(client.Terms{Key: "friday", TotalQuantity: 5})
	release := d.holdRows()
	old.win(n, "ann")
	must(n.api.Archive(t.Context(), old.ID))(t)
	old.edit(n, `{"key": null}`)
	assert.Equal(t, http.StatusCreated, n.call(http.MethodPost, "/coupons", friday).status)
	assert.Equal(t, "ENDED", old.claim(n, "bob").Code)
	release()
	old.free(n)
	old.requireKept(1)
}
