package upgrade

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This file is what a recorded shop does, and what is asked about it afterwards.
// Every time in it is either past or centuries away, so no answer changes with the date.

const (
	// regular holds every coupon that has holders.
	regular = "김민준"
	// lastMinute wins just before the instance ends.
	lastMinute = "박서연"
	// lapseAfter leaves a crowded machine time to claim a coupon before it lapses.
	lapseAfter = 3 * time.Second

	springTerms = `{"key": "봄 세일", "name": "봄맞이 20% 할인 🌸 <한정> & 'more'", "total_quantity": 30,
		"starts_at": "2020-03-01T10:00:00+09:00", "ends_at": "2999-03-01T10:00:00.250+09:00", "validity_days": 36500,
		"metadata": {"할인": "20%", "sku": 12345678901234567890, "off": 0.10, "tags": ["봄", null], "note": "a\\b\n\"c\""}}`
	spring = "봄 세일"
)

// grant has the users win in one gate call.
func (n *instance) grant(ref string, ids ...string) {
	want := slices.Repeat([]string{"ISSUED"}, len(ids))
	require.Equal(n.d.t, want, n.issueBatch(n.d.t, ref, ids), ref)
}

// create makes a coupon, has the users win it, and returns its ref.
func (n *instance) create(terms string, winners ...string) string {
	t := n.d.t
	ref := fromJSON[coupon](t, n.succeed(t, post("/coupons", "", terms))).ref()
	if len(winners) > 0 {
		n.grant(ref, winners...)
	}
	return ref
}

func order(action, user, orderID string) request {
	return post(couponPath(spring, "/"+action), user, fmt.Sprintf(`{"order_id": %q}`, orderID))
}

// trade makes a coupon in each state, and an issuance in each status.
func (n *instance) trade() {
	t := n.d.t
	n.create(springTerms, regular, "redeemed", "released", "revoked", "Bob", "bob", "007", "=1+1", `say "hi", twice`)
	lapses := time.Now().Add(lapseAfter).UTC().Format(time.RFC3339Nano)
	n.create(`{"key": "lapsed", "name": "Lapsed", "total_quantity": 5, "valid_until": "`+lapses+`"}`, regular)
	n.create(`{"name": "No key", "total_quantity": 5}`, regular)
	n.create(`{"key": "hidden", "name": "사과의 쿠폰", "total_quantity": 5, "access": "backend"}`, regular)
	n.create(`{"key": "public", "name": "Public", "total_quantity": 5, "access": "public", "valid_until": "2999-01-01T00:00:00Z"}`, regular)
	n.create(`{"key": "scheduled", "name": "Scheduled", "total_quantity": 5, "starts_at": "2999-01-01T00:00:00Z"}`)
	n.create(`{"key": "paused", "name": "Paused", "total_quantity": 5}`, regular)
	n.create(`{"key": "ended", "name": "Ended", "total_quantity": 5}`, regular)
	n.create(`{"key": "draft", "name": "Draft", "total_quantity": 5, "metadata": {"v": 1}}`, regular)
	n.create(`{"key": "sold-out", "name": "Sold out", "total_quantity": 2}`, regular, "bob")
	n.create(`{"key": "freed", "name": "Archived and freed", "total_quantity": 5}`, regular, "bob")
	n.create(`{"key": "last-one", "name": "Sold out at the last minute", "total_quantity": 2}`, regular)
	n.create(`{"key": "closing", "name": "Archived at the last minute", "total_quantity": 5}`, regular)

	for _, r := range []request{
		order("redeem", "redeemed", "주문-1"),
		order("redeem", "released", "cancelled"),
		order("release", "released", "cancelled"),
		post(couponPath(spring, "/revoke"), "", `{"user_id": "revoked", "reason": "고객 요청\n'중복'"}`),
		patch("paused", `{"paused": true}`),
		patch("ended", `{"ends_at": "2020-01-01T00:00:00Z"}`),
		patch("draft", `{"key": "edited", "name": "고친 이름", "total_quantity": 12, "metadata": {"v": 2}}`),
		patch("edited", `{"total_quantity": 8, "validity_days": 36000}`),
		post(couponPath("freed", "/archive"), "", ""),
	} {
		n.succeed(t, r)
	}
	require.Equal(t, []string{"ALREADY_ISSUED", "SOLD_OUT"}, n.issueBatch(t, "sold-out", []string{"bob", "late"}))
	eventually(t, func(t *assert.CollectT) {
		lapsed := fromJSON[coupon](t, n.succeed(t, get(couponPath("lapsed", ""))))
		assert.Equal(t, "ended", lapsed.State)
	})
}

// tradeAtTheLastMinute makes the wins that a recorder keeps from being written.
func (n *instance) tradeAtTheLastMinute() {
	n.grant(spring, "rush-1", lastMinute, "rush-2")
	n.grant(spring, "rush-3")
	n.grant(spring, "rush-4", "😀")
	for _, ref := range []string{"hidden", "public", "last-one", "closing"} {
		n.grant(ref, lastMinute)
	}
	n.succeed(n.d.t, post(couponPath("closing", "/archive"), "", ""))
}

// questions asks about all that the shop has stored. None of them changes anything,
// so each has the same answer however often it is asked.
func questions(coupons []coupon) []request {
	all := []request{
		{Method: http.MethodGet, Path: "/wallet", User: lastMinute, Early: true},
		{Method: http.MethodPost, Path: couponPath(spring, "/issue"), User: lastMinute, Early: true},
		{Method: http.MethodPost, Path: couponPath("last-one", "/issue"), User: "late", Early: true},
		get("/coupons"),
		get("/coupons?limit=2"),
		get(couponPath("draft", "")),
		get(couponPath(spring, "/issuances?limit=4")),
		get(couponPath(spring, "/history?user_id=released")),
		post("/coupons", "", springTerms),
		order("redeem", "redeemed", "주문-1"),
		order("redeem", "redeemed", "another"),
		order("redeem", "released", "cancelled"),
		order("redeem", "revoked", "another"),
		order("redeem", "stranger", "another"),
		post(couponPath("lapsed", "/redeem"), regular, `{"order_id": "another"}`),
		post(couponPath(spring, "/issue"), "revoked", ""),
		patch(spring, `{"total_quantity": 14}`),
		{Method: http.MethodGet, Path: couponPath("public", ""), Caller: asAnyone},
		{Method: http.MethodGet, Path: couponPath(spring, ""), Caller: asAnyone},
		{Method: http.MethodPost, Path: couponPath("hidden", "/issue"), Caller: asUser, User: regular},
		{Method: http.MethodGet, Path: "/wallet", Caller: asUser, User: regular},
		{Method: http.MethodGet, Path: "/wallet/" + url.PathEscape(spring), User: "redeemed"},
	}
	for _, user := range []string{regular, "Bob", "bob", "released", "revoked", "stranger"} {
		all = append(all, request{Method: http.MethodGet, Path: "/wallet", User: user})
	}
	for _, c := range coupons {
		for _, rest := range []string{"", "/issuances", "/issuances?format=csv", "/history", "/audit"} {
			all = append(all, get(couponPath(c.ref(), rest)))
		}
		all = append(all, post(couponPath(c.ref(), "/issue"), regular, ""))
		if c.State != "open" {
			all = append(all, post(couponPath(c.ref(), "/issue"), "stranger", ""))
		}
	}
	return all
}
