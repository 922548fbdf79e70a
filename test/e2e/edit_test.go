package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

func TestTotalIsRaisedAndLoweredOnEveryInstanceAtOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := smallDrop(t, b)
		raised := c.edit(a, `{"total_quantity": 100}`)
		assert.EqualValues(t, 80, raised.RemainingQuantity)
		c.grant(b, users(101, 110))

		assert.Equal(t, "TOTAL_BELOW_ISSUED", c.patch(a, `{"total_quantity": 29, "name": "Never"}`).code())
		assert.Equal(t, raised.Terms, must(b.api.Get(t.Context(), c.ID))(t).Terms, "a refused edit changes nothing")
		assert.Equal(t, "sold_out", c.edit(a, `{"total_quantity": 30}`).State)
		assert.Equal(t, "SOLD_OUT", c.claim(b, "late").Code)

		c.edit(b, `{"total_quantity": 35}`)
		assert.Equal(t, tally{"ISSUED": 5, "SOLD_OUT": 45}, c.rush(users(201, 250), a, b))
		c.requireKept(35)
	})
}

func TestTotalCannotGoBelowWinsThatHaveNoRowYet(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(100)
	release := d.holdRows()
	c.grant(a, users(1, 40))
	assert.Equal(t, "TOTAL_BELOW_ISSUED", c.patch(b, `{"total_quantity": 39}`).code())
	release()
	c.edit(b, `{"total_quantity": 40}`)
	c.requireKept(40)
}

func TestLoweringWritesTheWinsThatNoQueueHasWritten(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.produceOnly()
	c := n.stock(100)
	c.grant(n, users(1, 40))
	assert.Equal(t, "sold_out", c.edit(n, `{"total_quantity": 40}`).State)
	assert.Equal(t, 40, c.rows(t))
}

func TestPauseAndWindowHoldOnEveryInstanceAtOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(2)
		c.win(a, "holder")
		for _, step := range []struct{ edit, state, code string }{
			{`{"paused": true}`, "paused", "PAUSED"},
			{`{"ends_at": "2020-01-01T00:00:00Z"}`, "ended", "ENDED"},
			{`{"ends_at": null, "starts_at": "2099-01-01T00:00:00Z"}`, "scheduled", "NOT_STARTED"},
			{`{"starts_at": null}`, "paused", "PAUSED"},
			{`{"paused": false}`, "open", "ISSUED"},
			{`{"paused": true}`, "paused", "PAUSED"},
			{`{"paused": false}`, "sold_out", "SOLD_OUT"},
		} {
			edited := c.edit(a, step.edit)
			assert.Equal(t, step.state, edited.State, step.edit)
			assert.Equal(t, edited.Terms, must(b.api.Get(t.Context(), c.ID))(t).Terms, step.edit)
			assert.Equal(t, step.code, c.claim(b, fmt.Sprint("user-", edited.Version)).Code, step.edit)
			assert.Equal(t, "ALREADY_ISSUED", c.claim(b, "holder").Code, step.edit)
		}
		c.requireKept(2)
	})
}

func TestWindowOpensAndClosesByItself(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		start := time.Now().Add(3 * time.Second)
		c := a.create(client.Terms{TotalQuantity: 100_000, StartsAt: start, EndsAt: start.Add(2 * time.Second)})
		early := c.claim(b, "early")
		require.Equal(t, "NOT_STARTED", early.Code)
		assert.WithinRange(t, time.Now().Add(early.RetryAfter), c.StartsAt, c.StartsAt.Add(2*time.Second), "Retry-After")

		claims := 0
		until(t, func() bool {
			claims++
			return c.claim(b, fmt.Sprint("user-", claims)).Code == "ENDED"
		})
		require.NotEmpty(t, c.shown)
		for _, won := range c.shown {
			assert.WithinRange(t, won.IssuedAt, c.StartsAt, c.EndsAt.Add(-time.Millisecond))
		}
	})
}

func TestEditKeepsOmittedFieldsAndClearsNullOnes(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		past, future := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
		want := client.Terms{
			Key: "spring", Name: "Spring", TotalQuantity: 10, Access: "public", StartsAt: past, EndsAt: future,
			ValidityDays: 7, ValidUntil: future, Paused: true, Metadata: []byte(`{"id":12345678901234567890,"off":0.10}`),
		}
		c := a.create(want)
		want.Name = "Summer"
		assert.Equal(t, want, c.edit(b, `{"name": "Summer"}`).Terms)

		c.edit(a, `{"key": null, "starts_at": null, "ends_at": null, "validity_days": null, "valid_until": null, "metadata": null}`)
		bare := client.Terms{Name: "Summer", TotalQuantity: 10, Access: "public", Paused: true, Metadata: []byte(`{}`)}
		assert.Equal(t, bare, must(b.api.Get(t.Context(), c.ID))(t).Terms)

		for _, bad := range []string{
			`{"name": null}`, `{"total_quantity": null}`, `{"total_quantity": 0}`, `{"issued": 0}`,
			`{"starts_at": "2099-01-02T00:00:00Z", "ends_at": "2099-01-01T00:00:00Z"}`,
		} {
			assert.Equal(t, "INVALID_REQUEST", c.patch(b, bad).code(), bad)
		}
		assert.Equal(t, bare, must(a.api.Get(t.Context(), c.ID))(t).Terms)
	})
}

func TestIfMatchLetsOneOfManyEditorsThrough(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(100)
		read := http.Header{"If-Match": {a.call(http.MethodGet, c.path(""), "").header.Get("ETag")}}
		codes := together(10, 10, func(i int) string {
			body := fmt.Appendf(nil, `{"total_quantity": %d}`, 55+10*i)
			return []*instance{a, b}[i%2].send(client.Request{Method: http.MethodPatch, Path: c.path(""), Header: read, Body: body}).code()
		})
		assert.Equal(t, tally{"": 1, "VERSION_MISMATCH": 9}, codes)

		edited := must(b.api.Get(t.Context(), c.ID))(t)
		assert.Equal(t, c.Version+1, edited.Version)
		c.rush(users(1, 150), a, b)
		c.requireKept(int(edited.TotalQuantity))
	})
}

func TestConcurrentEditsOfDifferentFieldsAllHold(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(100)
		for round := 1; round <= 5; round++ {
			edits := []string{
				fmt.Sprintf(`{"name": "Round %d"}`, round), fmt.Sprintf(`{"total_quantity": %d}`, 100-round),
				fmt.Sprintf(`{"validity_days": %d}`, round), fmt.Sprintf(`{"metadata": {"round":%d}}`, round),
			}
			codes := together(len(edits), len(edits), func(i int) string { return c.patch([]*instance{a, b}[i%2], edits[i]).code() })
			require.Equal(t, tally{"": len(edits)}, codes)
			want := client.Terms{
				Name: fmt.Sprint("Round ", round), TotalQuantity: int64(100 - round), Access: "user",
				ValidityDays: round, Metadata: fmt.Appendf(nil, `{"round":%d}`, round),
			}
			for _, n := range []*instance{a, b} {
				assert.Equal(t, want, must(n.api.Get(t.Context(), c.ID))(t).Terms)
			}
		}
		assert.Equal(t, tally{"ISSUED": 95, "SOLD_OUT": 5}, c.rush(users(1, 100), a, b))
		c.requireKept(95)
	})
}

func TestKeyMovesWithAnEditAndStaysUnique(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.create(client.Terms{Key: "spring", TotalQuantity: 10})
		other := a.create(client.Terms{Key: "Spring", TotalQuantity: 10})
		assert.Equal(t, "KEY_TAKEN", other.patch(b, `{"key": "spring", "total_quantity": 1}`).code())
		other.grant(a, users(1, 10))

		c.edit(a, `{"key": "summer"}`)
		assert.Equal(t, "COUPON_NOT_FOUND", b.call(http.MethodGet, "/coupons/spring", "").code())
		other.edit(a, `{"key": "spring"}`)
		for key, id := range map[string]int64{"summer": c.ID, "spring": other.ID} {
			assert.Equal(t, id, decode[client.Coupon](t, b.call(http.MethodGet, "/coupons/"+key, "")).ID)
		}
	})
}

func TestCreatingUnderAKeyIsSafeToRepeat(t *testing.T) {
	const terms = `{"key": "spring", "name": "Spring", "total_quantity": 10, "ends_at": "2099-01-01T09:00:00+09:00", "metadata": {"off": 10}}`
	inBothModes(t, func(t *testing.T, a, b *instance) {
		statuses := together(6, 6, func(i int) string {
			return http.StatusText([]*instance{a, b}[i%2].call(http.MethodPost, "/coupons", terms).status)
		})
		assert.Equal(t, tally{"Created": 1, "OK": 5}, statuses)
		won := decode[client.Issuance](t, b.send(client.Request{Method: http.MethodPost, Path: "/coupons/spring/issue", User: "winner"}))

		again := decode[client.Coupon](t, a.call(http.MethodPost, "/coupons", terms))
		assert.Equal(t, won.CouponID, again.ID)
		assert.EqualValues(t, 1, again.IssuedQuantity, "creating again must not refill it")
		assert.Equal(t, "KEY_TAKEN", b.call(http.MethodPost, "/coupons", `{"key": "spring", "name": "Spring", "total_quantity": 11}`).code())
		assert.Len(t, must(a.api.Coupons(t.Context(), client.Cursor{}))(t).Items, 1)
	})
}

func TestAfterATopUpNoInstanceRemembersTheSellOut(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(1)
		c.win(a, "first")
		for total := 2; total <= 6; total++ {
			// Enough of a crowd that b answers it from memory.
			until(t, func() bool {
				batched := b.metric("coupond_batch_claims")
				assert.Equal(t, tally{"SOLD_OUT": 200}, c.rush(users(1, 200), b))
				return b.metric("coupond_batch_claims")-batched < 100
			})
			assert.Equal(t, "ALREADY_ISSUED", c.claim(b, "first").Code)

			winner := fmt.Sprint("winner-", total)
			c.edit(a, fmt.Sprintf(`{"total_quantity": %d}`, total))
			c.win(a, winner)
			assert.Equal(t, "ALREADY_ISSUED", c.claim(b, winner).Code)
		}
		c.requireKept(6)
	})
}
