package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

// callFor sends a request about a user.
func (n *instance) callFor(user, method, path, body string) reply {
	n.d.t.Helper()
	return n.send(client.Request{Method: method, Path: path, Body: []byte(body), Header: http.Header{"X-User-Id": {user}}})
}

func assertInvalid(t *testing.T, got reply, words string) {
	t.Helper()
	var problem struct{ Code, Detail string }
	require.NoError(t, json.Unmarshal([]byte(got.body), &problem), got.body)
	assert.Equal(t, "INVALID_REQUEST", problem.Code, got.body)
	assert.Contains(t, problem.Detail, words)
}

func assertOK(t *testing.T, got reply, words string) {
	t.Helper()
	assert.Equal(t, http.StatusOK, got.status, got.body)
	assert.Contains(t, got.body, words)
}

func TestAnInvisibleCharacterMakesNoSecondID(t *testing.T) {
	t.Parallel()
	n := embed(t).serve()
	c := n.stock(100)
	c.win(n, "1001")
	for _, id := range []string{"\ufeff1001", "1001\u200b", "\u202a1001\u202c", "1001\u00ad", "\u31641001", "1001\ufe0f", "1001\u2060\ufe0f"} {
		assertInvalid(t, n.call(http.MethodPost, c.path("/issue-batch"), `{"user_ids": ["1002", "`+id+`"]}`), "user_ids[1] must not")
		assertInvalid(t, n.callFor(id, http.MethodPost, c.path("/issue"), ""), "invisible character U+")
		assertInvalid(t, n.callFor("1001", http.MethodPost, c.path("/redeem"), `{"order_id": "`+id+`"}`), "order_id must not")
		assertInvalid(t, c.patch(n, `{"key": "`+id+`"}`), "key must not")
		assertInvalid(t, n.call(http.MethodPost, "/coupons", `{"name": "x", "total_quantity": 1, "key": "`+id+`"}`), "key must not")
	}
	assert.Equal(t, 1, c.rows(t))
	for _, id := range []string{"love\u2764\ufe0f", "葛\U000E0100", "a\u200db", "🏴\U000E0067\U000E0062\U000E0073\U000E0063\U000E0074\U000E007F"} {
		c.win(n, id)
	}
}

func TestStoredIDsWithAnInvisibleCharacterStillOpen(t *testing.T) {
	t.Parallel()
	const user, order, key = "\ufeff1001", "o-1\u200b", "\ufeffspring"
	d := embed(t)
	n := d.serve()
	c := n.stock(10)
	c.win(n, "1001")
	assertOK(t, n.callFor("1001", http.MethodPost, c.path("/redeem"), `{"order_id": "o-1"}`), "redeemed")
	require.NoError(t, n.Stop())
	d.exec("UPDATE issuances SET user_id = ?, order_id = ?", user, order)
	d.exec("UPDATE coupons SET coupon_key = ?", key)
	n = d.serve()

	assertOK(t, n.callFor(user, http.MethodGet, "/wallet", ""), user)
	assertOK(t, n.callFor(user, http.MethodGet, "/wallet/"+url.PathEscape(key), ""), user)
	assertOK(t, n.callFor(user, http.MethodPost, c.path("/redeem"), `{"order_id": "`+order+`"}`), `"redeemed"`)
	assertOK(t, n.callFor(user, http.MethodPost, c.path("/release"), `{"order_id": "`+order+`"}`), `"issued"`)
	assertOK(t, n.callFor(user, http.MethodPost, c.path("/redeem"), `{"order_id": "o-2"}`), `"redeemed"`)
	assertOK(t, n.callFor(user, http.MethodPost, c.path("/release"), `{"order_id": "o-2"}`), `"issued"`)
	assertOK(t, n.call(http.MethodPost, c.path("/revoke"), `{"user_id": "`+user+`"}`), `"revoked"`)
	for _, list := range []string{"/history", "/issuances"} {
		assertOK(t, n.call(http.MethodGet, c.path(list+"?user_id="+url.QueryEscape(user)), ""), "revoke")
	}
	assertOK(t, c.patch(n, `{"key": "`+key+`", "paused": true}`), key)
}

func TestAListFiltersOrRefusesEachParameter(t *testing.T) {
	t.Parallel()
	n := embed(t).serve()
	c := n.stock(10)
	c.grant(n, []string{"p-76", "p-77", "p-78"})
	list := func(query string) client.Page[client.Issuance] {
		return decode[client.Page[client.Issuance]](t, n.call(http.MethodGet, c.path("/issuances?"+query), ""))
	}
	own := list("user_id=p-77").Items
	require.Len(t, own, 1)
	assert.Equal(t, "p-77", own[0].UserID)
	assert.Empty(t, list("user_id=p-7").Items)
	afterTwo := decode[struct {
		Next string `json:"next_cursor"`
	}](t, n.call(http.MethodGet, c.path("/issuances?limit=2"), "")).Next
	assert.Empty(t, list("user_id=p-77&cursor="+afterTwo).Items)
	assert.Len(t, list("user_id=p-78&cursor="+afterTwo).Items, 1)
	assert.Regexp(t, `^coupon_id,.*\n\d+,2,p-77,.*\n$`, n.call(http.MethodGet, c.path("/issuances?format=csv&user_id=p-77"), "").body)
	assert.Regexp(t, `^coupon_id,.*\n$`, n.call(http.MethodGet, c.path("/issuances?format=csv&user_id=p-7"), "").body)

	for _, path := range []string{"/coupons?", "/wallet?", c.path("/history?"), c.path("/issuances?"), c.path("/issuances?format=csv&")} {
		assertInvalid(t, n.callFor("p-77", http.MethodGet, path+"userId=p-77", ""), `"userId" is not a parameter`)
		assertInvalid(t, n.callFor("p-77", http.MethodGet, path+"user_id=", ""), "user_id")
		assertOK(t, n.callFor("p-77", http.MethodGet, path+"_=1800000000&_t=1&_t=2", ""), "")
	}
}

func TestAListedOriginMaySendAnyHeader(t *testing.T) {
	t.Parallel()
	const headers = "authorization,baggage,sentry-trace,traceparent"
	n := embed(t).serve("--cors-origins", "https://shop.example")
	preflight := func(origin string) http.Header {
		return n.send(client.Request{Method: http.MethodOptions, Path: "/coupons/1/issue", Header: http.Header{
			"Origin": {origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {headers},
		}}).header
	}
	assert.Equal(t, headers, preflight("https://shop.example").Get("Access-Control-Allow-Headers"))
	assert.Empty(t, preflight("https://other.example").Get("Access-Control-Allow-Origin"))
}

func TestEachISO8601SpellingIsTheSameMoment(t *testing.T) {
	t.Parallel()
	n := embed(t).serve()
	c := n.stock(1)
	for _, at := range []string{
		"2127-04-01T00:00+09:00", "2127-04-01T00:00:00+0900", "2127-04-01 00:00:00+09", "2127-04-01T00+09", "2127-03-31T15:00Z",
		"21270401T000000+0900", "21270331T1500Z", "2127-091T00:00+09:00", "2127091T0000+09", "2127-03-31T20:30:00,000+05:30",
		"2127-03-31T15:00:00.0000000Z", "2127-03-31T10:00-05",
	} {
		assertOK(t, c.patch(n, `{"ends_at": "`+at+`"}`), `"ends_at":"2127-03-31T15:00:00Z"`)
	}
	for at, cause := range map[string]string{
		"2127-04-01T00:00": "with its offset", "21270401": "with its offset", "2127-04-01 00:00:00": "with its offset",
		"2127-02-30T00:00:00+09:00": "day out of range", "2127-13-01T00:00Z": "month out of range",
		"2127-04-01T25:00+09:00": "hour out of range", "2127-04-01T00:00+99:00": "offset hour out of range",
		"04/01/2127 00:00 +09:00": "ISO 8601", "2127-04-01T+09:00": "ISO 8601", "2127-04-01T00:00+09:00[Asia/Seoul]": "ISO 8601", "": "ISO 8601",
	} {
		assertInvalid(t, c.patch(n, `{"ends_at": "`+at+`"}`), cause)
	}
}

func TestWholeNumbersAreIDsAndQuotedNumbersAreNumbers(t *testing.T) {
	t.Parallel()
	const long = "12345678901234567890123"
	n := embed(t).serve()
	c := n.stock(5)
	batch := n.call(http.MethodPost, c.path("/issue-batch"), `{"user_ids": [46, "46", `+long+`]}`)
	assertOK(t, batch, `"user_id":"46","code":"ALREADY_ISSUED"`)
	assertOK(t, batch, `"user_id":"`+long+`","code":"ISSUED"`)
	assertOK(t, n.callFor("46", http.MethodPost, c.path("/redeem"), `{"order_id": 9007199254740993}`), `"order_id":"9007199254740993"`)
	assertOK(t, n.callFor("46", http.MethodPost, c.path("/release"), `{"order_id": 9007199254740993}`), `"issued"`)
	assertOK(t, n.call(http.MethodPost, c.path("/revoke"), `{"user_id": 46}`), `"revoked"`)
	for _, lossy := range []string{"46.0", "1.2345e22", "true", "[46]"} {
		assertInvalid(t, n.call(http.MethodPost, c.path("/issue-batch"), `{"user_ids": [1, `+lossy+`]}`), "user_ids[1] must be a string, or")
	}

	edited := c.patch(n, `{"total_quantity": "1000", "validity_days": "7.0"}`)
	assertOK(t, edited, `"total_quantity":1000,`)
	assertOK(t, edited, `"validity_days":7,`)
	for _, unclear := range []string{"1,000", "1.000", "", "0x10", "1_000", "Inf", "1.5"} {
		assertInvalid(t, c.patch(n, `{"total_quantity": "`+unclear+`"}`), "total_quantity must be a whole number")
	}
}

func TestACouponCanBeSentBackAndAnOldCopyUndoesNothing(t *testing.T) {
	t.Parallel()
	n := embed(t).serve()
	c := n.stock(5)
	read := n.call(http.MethodGet, c.path(""), "").body
	c.win(n, "winner")

	paused := c.patch(n, strings.Replace(read, `"paused":false`, `"paused":true`, 1))
	assertOK(t, paused, `"version":2,"issued_quantity":1,"remaining_quantity":4,"state":"paused"`)
	assert.Equal(t, "VERSION_MISMATCH", c.patch(n, strings.Replace(read, `"total_quantity":5`, `"total_quantity":9`, 1)).code())

	patchIf := func(ifMatch, body string) reply {
		return n.send(client.Request{Method: http.MethodPatch, Path: c.path(""), Body: []byte(body), Header: http.Header{"If-Match": {ifMatch}}})
	}
	assert.Equal(t, "VERSION_MISMATCH", patchIf(`"2"`, read).code())
	assert.Equal(t, "VERSION_MISMATCH", patchIf(`*`, read).code())
	assert.Equal(t, "VERSION_MISMATCH", patchIf(`"1"`, paused.body).code())
	assertOK(t, patchIf(`"1", "2"`, paused.body), `"version":2,`)
	assertInvalid(t, c.patch(n, `{"version": 0, "paused": false}`), "version")
}

func TestATrailingSlashIsTheSameRoute(t *testing.T) {
	t.Parallel()
	n := embed(t).serve()
	assert.Equal(t, http.StatusCreated, n.call(http.MethodPost, "/coupons/", `{"key": "k", "name": "x", "total_quantity": 1}`).status)
	assertOK(t, n.callFor("bob", http.MethodPost, "/coupons/k/issue/", ""), `"serial":1`)
	assertOK(t, n.call(http.MethodPatch, "/coupons/k/", `{"paused": true}`), `"paused":true`)
	for _, path := range []string{"/coupons/?limit=1", "/coupons/k/", "/coupons/k/issuances/", "/wallet/", "/wallet/k/", "/readyz/", "/metrics/"} {
		assertOK(t, n.callFor("bob", http.MethodGet, path, ""), "")
	}
	assert.Equal(t, "METHOD_NOT_ALLOWED", n.call(http.MethodGet, "/coupons/k/issue/", "").code())
}

func TestWithoutAKeyARequestThroughAProxyIsRefused(t *testing.T) {
	t.Parallel()
	process := testbed.CoupondFor(t, testbed.CoupondOptions{NoKeys: true})
	target := must(url.Parse(process.URL))(t)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
	}})
	defer proxy.Close()
	behind := (&deployment{t: t}).attach(&testbed.Coupond{URL: proxy.URL}).as("")
	assert.Equal(t, "FORBIDDEN", behind.call(http.MethodGet, "/coupons", "").code())

	for request, status := range map[string]int{
		"HTTP/1.1":                               http.StatusOK,
		"HTTP/1.0\r\nConnection: close":          http.StatusForbidden, // all that a bare proxy_pass in nginx adds
		"HTTP/1.1\r\nX-Real-IP: 203.0.113.7":     http.StatusForbidden,
		"HTTP/1.1\r\nForwarded: for=203.0.113.7": http.StatusForbidden,
		"HTTP/1.1\r\nVia: 1.1 Caddy":             http.StatusForbidden,
	} {
		got, err := dial(t, process.Addr).ask(fmt.Sprintf("GET /coupons %s\r\nHost: %s\r\n\r\n", request, process.Addr))
		require.NoError(t, err)
		assert.Equal(t, status, got.status, request)
	}
}
