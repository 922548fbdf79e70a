package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

// expiresSoon leaves a crowded machine time to claim and redeem first.
const expiresSoon = 5 * time.Second

// act makes one transition, and returns its refusal's code or the status it left.
func (c *coupon) act(n *instance, action, user, order string) string {
	var (
		after client.Issuance
		err   error
	)
	switch ctx := c.t.Context(); action {
	case "redeem":
		after, err = n.api.Redeem(ctx, c.ID, user, order)
	case "release":
		after, err = n.api.Release(ctx, c.ID, user, order)
	case "revoke":
		after, err = n.api.Revoke(ctx, c.ID, user, "fraud")
	}
	return cmp.Or(codeOf(after, err), statusOf(after))
}

func statusOf(i client.Issuance) string {
	if i.OrderID == "" && i.RedeemedAt.IsZero() {
		return i.Status
	}
	return i.Status + " by " + i.OrderID
}

func TestTransitionTable(t *testing.T) {
	actions := []string{"redeem", "release", "revoke"}
	// A row's issuance goes through step for order, and lapses if it is to. Then
	// each of the actions is tried for order A.
	table := []struct {
		step, order string
		lapses      bool
		status      string
		results     [3]string
	}{
		{"", "", false, "issued", [...]string{"redeemed by A", "issued", "revoked"}},
		{"redeem", "A", false, "redeemed by A", [...]string{"redeemed by A", "issued", "ALREADY_REDEEMED"}},
		{"redeem", "A", true, "redeemed by A", [...]string{"redeemed by A", "expired", "ALREADY_REDEEMED"}},
		{"redeem", "B", false, "redeemed by B", [...]string{"ALREADY_REDEEMED", "redeemed by B", "ALREADY_REDEEMED"}},
		{"redeem", "a", false, "redeemed by a", [...]string{"ALREADY_REDEEMED", "redeemed by a", "ALREADY_REDEEMED"}},
		{"", "", true, "expired", [...]string{"EXPIRED", "expired", "revoked"}},
		{"revoke", "", false, "revoked", [...]string{"REVOKED", "revoked", "revoked"}},
		{"revoke", "", true, "revoked", [...]string{"REVOKED", "revoked", "revoked"}},
		{"release", "A", false, "issued", [...]string{"ORDER_RELEASED", "issued", "revoked"}},
		{"release", "B", false, "issued", [...]string{"redeemed by A", "issued", "revoked"}},
	}
	inBothModes(t, func(t *testing.T, a, b *instance) {
		coupons := map[bool]*coupon{false: a.stock(100)}
		coupons[true] = a.create(client.Terms{TotalQuantity: 100, ValidUntil: time.Now().Add(expiresSoon)})
		for i, row := range table {
			for _, action := range actions {
				c, user := coupons[row.lapses], fmt.Sprint(action, i)
				c.win(a, user)
				if row.step != "" {
					require.Equal(t, row.status, c.act(a, row.step, user, row.order))
				}
			}
		}
		time.Sleep(time.Until(coupons[true].ValidUntil) + pollEvery)

		for i, row := range table {
			for j, action := range actions {
				c, user, want := coupons[row.lapses], fmt.Sprint(action, i), row.results[j]
				about := fmt.Sprintf("%s in row %+v", action, row)
				assert.Equal(t, row.status, statusOf(must(b.api.Holding(t.Context(), c.ID, user))(t)), about)
				assert.Equal(t, want, c.act(b, action, user, "A"), about)
				if refused := want[0] <= 'Z'; refused {
					want = row.status
				}
				assert.Equal(t, want, statusOf(must(a.api.Holding(t.Context(), c.ID, user))(t)), about)
				if action == "release" {
					assert.Equal(t, "ORDER_RELEASED", c.act(a, "redeem", user, "A"), about)
				}
				repeat := "ALREADY_ISSUED"
				if want == "revoked" {
					repeat = "REVOKED"
				}
				assert.Equal(t, repeat, c.claim(b, user).Code, about)
			}
		}
		for _, action := range actions {
			assert.Equal(t, "NOT_ISSUED", coupons[false].act(b, action, "stranger", "A"))
		}
		coupons[false].requireKept(21)
	})
}

// useAtOnce wins on one instance and, after each win, goes straight on at the other.
func useAtOnce(t *testing.T, a, b *instance, afterWin func(c *coupon, user string)) *coupon {
	t.Helper()
	c := a.create(client.Terms{Name: "Ten off", TotalQuantity: 10, ValidityDays: 7, Metadata: json.RawMessage(`{"off":10}`)})
	win := func(user string) client.Issuance {
		won := c.win(a, user)
		afterWin(c, user)
		won.Status, won.Name, won.Metadata = "issued", c.Name, c.Metadata
		return won
	}

	won := win("lists")
	assert.Equal(t, []client.Issuance{won}, must(b.api.Wallet(t.Context(), "lists", client.Cursor{}))(t).Items)
	won = win("looks")
	assert.Equal(t, won, must(b.api.Holding(t.Context(), c.ID, "looks"))(t))
	for action, status := range map[string]string{"redeem": "redeemed by A", "release": "issued", "revoke": "revoked"} {
		win(action)
		assert.Equal(t, status, c.act(b, action, action, "A"))
	}

	assert.Equal(t, "NOT_ISSUED", codeOf(b.api.Holding(t.Context(), c.ID, "stranger")))
	assert.Empty(t, must(b.api.Wallet(t.Context(), "stranger", client.Cursor{}))(t).Items)
	c.win(a, "stranger")
	return c
}

func TestIssuanceIsUsableStraightAfterItsWin(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		useAtOnce(t, a, b, func(*coupon, string) {}).requireKept(6)
	})
}

func TestKafkaIssuanceIsUsableBeforeAnyWriterHasRun(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.produceOnly(), d.produceOnly()
	c := useAtOnce(t, a, b, func(c *coupon, user string) {
		require.Zero(t, d.number(t, "SELECT COUNT(*) FROM issuances WHERE coupon_id = ? AND user_id = ?", c.ID, user))
	})

	d.write()
	d.topic().awaitWritten()
	c.requireKept(6)
	assert.Equal(t, "redeemed by A", statusOf(must(a.api.Holding(t.Context(), c.ID, "redeem"))(t)), "the writer must not undo it")
	assert.Equal(t, "REVOKED", c.act(a, "redeem", "revoke", "A"))
	assert.Equal(t, "ORDER_RELEASED", c.act(a, "redeem", "release", "A"))
}

func TestPausingAndEndingStopClaimsButNotRedeeming(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(10)
		c.grant(a, users(1, 2))
		c.edit(a, `{"paused": true}`)
		assert.Equal(t, "redeemed by A", c.act(b, "redeem", "user-1", "A"))
		c.edit(a, `{"ends_at": "2020-01-01T00:00:00Z"}`)
		assert.Equal(t, "redeemed by B", c.act(b, "redeem", "user-2", "B"))
	})
}

func TestIssuanceExpiresAtTheEarlierLimitOfItsDay(t *testing.T) {
	const day = 24 * time.Hour
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(10)
		assert.Zero(t, c.win(b, "no-limit").ExpiresAt)

		c.edit(a, `{"validity_days": 7}`)
		won := c.win(b, "days")
		assert.Equal(t, won.IssuedAt.Add(7*day), won.ExpiresAt)

		c.edit(a, `{"valid_until": "2099-01-01T09:00:00.250+09:00"}`)
		won = c.win(b, "days-first")
		assert.Equal(t, won.IssuedAt.Add(7*day), won.ExpiresAt)

		c.edit(a, `{"validity_days": 36500}`)
		until := time.Date(2099, 1, 1, 0, 0, 0, 250e6, time.UTC)
		assert.Equal(t, until, c.win(b, "until-first").ExpiresAt)
		c.edit(a, `{"validity_days": null}`)
		assert.Equal(t, until, c.win(b, "until").ExpiresAt)

		c.edit(a, `{"valid_until": "2020-01-01T00:00:00Z"}`)
		assert.Equal(t, "ENDED", c.claim(b, "born-expired").Code)
		c.requireKept(5)
		listed := must(a.api.AllIssuances(t.Context(), c.ID))(t)
		require.Len(t, listed, 5)
		for _, stored := range listed {
			shown := c.shown[stored.UserID]
			shown.Status = "issued"
			assert.Equal(t, shown, stored, "an edit changes no earlier issuance")
		}
	})
}
