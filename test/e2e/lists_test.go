package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

// allPages follows a list to its end.
func allPages[T any](t *testing.T, limit int, read func(client.Cursor) (client.Page[T], error)) (items []T) {
	t.Helper()
	for at := (client.Cursor{Limit: limit}); ; {
		page := must(read(at))(t)
		require.LessOrEqual(t, len(page.Items), limit)
		items = append(items, page.Items...)
		if at.After = page.NextCursor; at.After == "" {
			return items
		}
	}
}

func (c *coupon) listed(n *instance, limit int) (rows []row) {
	c.t.Helper()
	read := func(at client.Cursor) (client.Page[client.Issuance], error) {
		return n.api.Issuances(c.t.Context(), c.ID, at)
	}
	for _, item := range allPages(c.t, limit, read) {
		rows = append(rows, row{item.Serial, item.UserID})
	}
	return rows
}

// export returns the records of the CSV, after its header.
func (c *coupon) export(n *instance) [][]string {
	c.t.Helper()
	body := must(n.api.Export(c.t.Context(), c.ID))(c.t)
	defer body.Close()
	records := must(csv.NewReader(body).ReadAll())(c.t)
	require.Equal(c.t, []string{"coupon_id", "serial", "user_id", "issued_at", "expires_at", "status", "order_id", "redeemed_at"}, records[0])
	return records[1:]
}

func TestBatchOfAThousandIsAnsweredInOrder(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(701)
		c.win(a, "holder")
		// Repeats come next to their first mention, and in a later gate call.
		ids := slices.Concat([]string{"holder", "user-1"}, users(1, 800), users(1, 198))
		want := slices.Concat([]string{"ALREADY_ISSUED", "ISSUED", "ALREADY_ISSUED"}, slices.Repeat([]string{"ISSUED"}, 699),
			slices.Repeat([]string{"SOLD_OUT"}, 100), slices.Repeat([]string{"ALREADY_ISSUED"}, 198))

		answers := must(b.api.IssueBatch(t.Context(), c.ID, ids))(t)
		require.Len(t, answers, maxGrant)
		for i, answer := range answers {
			require.Equal(t, want[i], answer.Code, "result %d", i)
			require.Equal(t, want[i] != "SOLD_OUT", answer.Issuance != nil, "result %d", i)
			c.note(ids[i], answer)
		}
		c.requireKept(701)
		assert.EqualValues(t, 701, c.shown["user-700"].Serial)

		untouched := a.stock(10)
		for _, bad := range [][]string{users(1, maxGrant+1), {"user-1", "trailing "}} {
			assert.Equal(t, "INVALID_REQUEST", codeOf(b.api.IssueBatch(t.Context(), untouched.ID, bad)))
		}
		assert.EqualValues(t, 1, untouched.win(b, "user-1").Serial)
	})
}

func TestListsArePagedWithoutGapsOrRepeats(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		var ids, inList, inWallet []int64
		for range 7 {
			c := a.stock(1)
			c.win(a, "collector")
			ids = append(ids, c.ID)
		}
		for _, c := range allPages(t, 3, func(at client.Cursor) (client.Page[client.Coupon], error) { return b.api.Coupons(t.Context(), at) }) {
			assert.Equal(t, "sold_out", c.State)
			inList = append(inList, c.ID)
		}
		wallet := func(at client.Cursor) (client.Page[client.Issuance], error) {
			return b.api.Wallet(t.Context(), "collector", at)
		}
		for _, item := range allPages(t, 3, wallet) {
			inWallet = append(inWallet, item.CouponID)
		}
		assert.ElementsMatch(t, ids, inList)
		assert.ElementsMatch(t, ids, inWallet)

		c := a.stock(1000)
		assert.Empty(t, c.listed(b, 10))
		assert.Empty(t, c.export(b))
		require.Equal(t, tally{"ISSUED": 300}, c.rush(users(1, 300), a, b))
		for _, limit := range []int{7, 100, 1000} {
			assert.Equal(t, c.winners(), c.listed(b, limit))
		}
	})
}

func TestKafkaPagesAndExportIncludeIssuancesThatHaveNoRowYet(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.produceOnly(), d.produceOnly()

	paged := a.stock(300)
	require.Equal(t, tally{"ISSUED": 300}, paged.rush(users(1, 300), a, b))
	require.Zero(t, paged.rows(t))
	must(b.api.Redeem(t.Context(), paged.ID, "user-250", "A"))(t) // a lone row, far ahead of the first page
	assert.Equal(t, paged.winners(), paged.listed(b, 40))

	exported := a.stock(3000)
	exported.grant(a, users(1, 3000))
	require.Zero(t, exported.rows(t))
	records := exported.export(b)
	require.Len(t, records, 3000)
	for i, winner := range exported.winners() {
		require.Equal(t, []string{fmt.Sprint(winner.Serial), winner.UserID}, records[i][1:3])
	}
}

func TestExportKeepsIDsAsText(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(10)
		c.grant(a, []string{"=1+1", "+82", "-1", "@sum", "'quoted", `say "hi", twice`, "김민준", "007"})
		must(a.api.Redeem(t.Context(), c.ID, "=1+1", "=A1"))(t)

		records := c.export(b)
		var cells []string
		for _, record := range records {
			cells = append(cells, record[2])
		}
		assert.Equal(t, []string{"'=1+1", "'+82", "'-1", "'@sum", "''quoted", `say "hi", twice`, "김민준", "007"}, cells)
		assert.Equal(t, []string{"", "redeemed", "'=A1"}, records[0][4:7])
	})
}

func TestHistoryHasEachChangeOnceAndInOrder(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(10)
		c.grant(a, []string{"ann", "bob"})
		for range 2 {
			c.edit(b, `{"total_quantity": 20}`)
			c.act(a, "redeem", "ann", "A")
			c.act(b, "redeem", "ann", "refused")
		}
		for range 2 {
			c.act(b, "release", "ann", "A")
			c.act(a, "revoke", "bob", "")
			must(b.api.Archive(t.Context(), c.ID))(t)
		}

		events := allPages(t, 4, func(at client.Cursor) (client.Page[event], error) { return b.history(c, at.Query()), nil })
		require.Len(t, events, 6)
		assert.Equal(t, []string{"create", "edit", "archive"}, []string{events[0].Action, events[1].Action, events[5].Action})
		assert.JSONEq(t, `{"total_quantity": {"from": 10, "to": 20}}`, string(events[1].Changes))
		assert.Equal(t, []event{
			{Action: "redeem", UserID: "ann", OrderID: "A"},
			{Action: "release", UserID: "ann", OrderID: "A"},
			{Action: "revoke", UserID: "bob", Reason: "fraud"},
		}, events[2:5])
		assert.Equal(t, events[2:4], a.history(c, "?user_id=ann").Items)
		assert.Empty(t, a.history(c, "?user_id=Ann").Items)
	})
}

func TestKoreanTextSurvivesEveryRoute(t *testing.T) {
	const key, name, user, order, reason = "설날 쿠폰", "새해 복 많이 받으세요 🧧", "김민준", "주문-1", "고객 요청"
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.create(client.Terms{Key: key, Name: name, TotalQuantity: 10, Metadata: json.RawMessage(`{"할인":"20%"}`)})
		longest := strings.Repeat("가", 42) + "ab"
		for _, id := range []string{user, longest} {
			won := b.send(client.Request{Method: http.MethodPost, Path: "/coupons/" + url.PathEscape(key) + "/issue", User: id})
			c.note(id, client.Answer{Issuance: new(decode[client.Issuance](t, won))})
		}
		assert.Equal(t, "INVALID_REQUEST", c.claim(b, longest+"c").Code)
		c.requireKept(2)

		held := decode[client.Issuance](t, a.send(client.Request{Method: http.MethodGet, Path: "/wallet/" + url.PathEscape(key), User: user}))
		assert.Equal(t, name, held.Name)
		assert.JSONEq(t, `{"할인": "20%"}`, string(held.Metadata))
		assert.Equal(t, "redeemed by "+order, c.act(b, "redeem", user, order))
		must(b.api.Revoke(t.Context(), c.ID, longest, reason))(t)
		assert.Equal(t, order, a.history(c, "?user_id="+url.QueryEscape(user)).Items[0].OrderID)
		assert.Equal(t, reason, a.history(c, "?user_id="+url.QueryEscape(longest)).Items[0].Reason)
	})
}

func TestStatsAddUpTheAnswersOfAllInstances(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(30)
		answers := c.rush(users(1, 100), a, b)
		require.Equal(t, tally{"ISSUED": 30, "SOLD_OUT": 70}, answers)
		until(t, func() bool {
			stats := decode[struct{ Claims tally }](t, b.call(http.MethodGet, c.path("/stats"), ""))
			return maps.Equal(answers, stats.Claims)
		})
	})
}
