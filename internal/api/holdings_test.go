package api_test

import (
	"context"
	"encoding/csv"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestAnIssuanceIsRedeemedReleasedAndRevoked(t *testing.T) {
	const bob = "X-User-Id: bob"
	s, started := start(t, keyed()), time.Now()
	won := strings.TrimSuffix(s.claim("drop", "bob").body, "}\n")
	s.call(adminKey, "PATCH /coupons/drop", `{"paused": true}`)

	got := s.call(apiKey, "POST /coupons/drop/redeem", `{"order_id":"주문-1"}`, bob)
	redeemed := won + `,"status":"redeemed","order_id":"주문-1","redeemed_at":"` + got.since(started, "redeemed_at").String() + `"`
	assert.JSONEq(t, redeemed+"}", got.body)
	item := redeemed + `,"key":"drop","name":"Drop","metadata":{"off":20}}`
	assert.JSONEq(t, item, s.call(apiKey, "GET /wallet/drop", "", bob).body)
	assert.JSONEq(t, `{"items":[`+item+`],"next_cursor":null}`, s.call(apiKey, "GET /wallet", "", bob).body)

	s.call(apiKey, "POST /coupons/drop/redeem", `{"order_id":"o-2"}`, bob).refused(http.StatusConflict, issuance.AlreadyRedeemed, "another order")
	assert.JSONEq(t, won+`,"status":"issued","order_id":null,"redeemed_at":null}`,
		s.call(apiKey, "POST /coupons/drop/release", `{"order_id":"주문-1"}`, bob).body)
	assert.Equal(t, `"revoked"`, s.call(adminKey, "POST /coupons/drop/revoke", `{"user_id":"bob","reason":"two\naccounts"}`).raw("status"))

	events := func(query string) string {
		items := s.call(adminKey, "GET /coupons/drop/history"+query, "").raw("items")
		return regexp.MustCompile(`"at":"[^"]+",`).ReplaceAllString(items, "")
	}
	const bobs = `{"id":5, "coupon_id":1, "action":"redeem", "user_id":"bob", "order_id":"주문-1"},
		{"id":6, "coupon_id":1, "action":"release", "user_id":"bob", "order_id":"주문-1"},
		{"id":7, "coupon_id":1, "action":"revoke", "user_id":"bob", "reason":"two\naccounts"}`
	assert.JSONEq(t, `[{"id":1, "coupon_id":1, "action":"create"},
		{"id":4, "coupon_id":1, "action":"edit", "changes":{"paused":{"from":false,"to":true}}}, `+bobs+`]`, events(""))
	assert.JSONEq(t, "["+bobs+"]", events("?user_id=bob"))
	s.call(adminKey, "GET /coupons/drop/history?user_id=%ff", "").invalid("user_id")
}

func TestBadOrdersAndRevocationsAreRefusedByName(t *testing.T) {
	s := start(t, keyed())
	for _, value := range []string{`7.5`, `null`, `""`, `" o"`, `"\ud800"`, `"` + strings.Repeat("x", 129) + `"`} {
		s.call(apiKey, "POST /coupons/drop/redeem", `{"order_id":`+value+`}`, "X-User-Id: bob").invalid("order_id")
		s.call(adminKey, "POST /coupons/drop/revoke", `{"user_id":`+value+`}`).invalid("user_id")
	}
	s.call(apiKey, "POST /coupons/drop/release", `{}`, "X-User-Id: bob").invalid("order_id is required")
	s.call(apiKey, "POST /coupons/drop/redeem", `{"order_id":"o","user_id":"eve"}`, "X-User-Id: bob").invalid(`"user_id" is not a field`)
	s.call(adminKey, "POST /coupons/drop/revoke", `{"user_id":"bob","reason":"`+strings.Repeat("x", 3001)+`"}`).invalid("reason")
	s.call(adminKey, "POST /coupons/drop/revoke", `{"user_id":"bob","reason":7}`).invalid("reason must be a string")
	for _, none := range []string{`null`, `""`} {
		s.call(adminKey, "POST /coupons/drop/revoke", `{"user_id":"bob","reason":`+none+`}`).refused(http.StatusNotFound, issuance.NotIssued)
	}
}

func TestAChangeOutlivesItsCaller(t *testing.T) {
	s := start(t, keyed())
	s.claim("drop", "bob")
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	recorder := httptest.NewRecorder()
	request := s.request(apiKey, "POST /coupons/drop/redeem", `{"order_id":"o"}`, "X-User-Id: bob")
	s.server.Config.Handler.ServeHTTP(recorder, request.WithContext(gone))
	assert.Equal(t, http.StatusOK, recorder.Code)
}

const export = "GET /coupons/open/issuances?format=csv"

func TestTheExportKeepsIDsAsText(t *testing.T) {
	s := start(t, keyed())
	const columns = "coupon_id,serial,user_id,issued_at,expires_at,status,order_id,redeemed_at\n"
	assert.Equal(t, columns, s.call(adminKey, export, "").is(http.StatusOK).body)

	users := []string{"=1+1", "+82", "-5", "@a", "＝1", "'q", `a,"b"`, "김철수", "a=b"}
	for _, user := range users {
		s.claim("open", user).is(http.StatusOK)
	}
	redeemed := s.call(apiKey, "POST /coupons/open/redeem", `{"order_id":"=A1"}`, "X-User-Id: =1+1").is(http.StatusOK)

	got := s.call(adminKey, export, "")
	assert.Equal(t, `attachment; filename="coupon-3-issuances.csv"`, got.header.Get("Content-Disposition"))
	rows, err := csv.NewReader(strings.NewReader(got.body)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, len(users)+1)
	assert.Equal(t, []string{"3", "1", "'=1+1", field[string](redeemed, "issued_at"), "", "redeemed", "'=A1", field[string](redeemed, "redeemed_at")}, rows[1])
	for i, want := range []string{"'=1+1", "'+82", "'-5", "'@a", "'＝1", "''q", `a,"b"`, "김철수", "a=b"} {
		assert.Equal(t, want, rows[i+1][2])
	}
	s.call(adminKey, "GET /coupons/open/issuances?format=xlsx", "").invalid("format")
}

func TestAFailedExportNeverLooksWhole(t *testing.T) {
	const route = "GET /coupons/hidden/issuances?format=csv"
	s := start(t, keyed())
	for batch := range 6 { // more than the store reads at a time
		s.call(apiKey, "POST /coupons/hidden/issue-batch", batchOf(1000, strconv.Itoa(batch)+"-%d")).is(http.StatusOK)
	}
	assert.Equal(t, 6001, strings.Count(s.call(adminKey, route, "").body, "\n"))

	db := s.database()
	db.MustExec("UPDATE issuances SET issued_at = 'unreadable' WHERE serial = 6000")
	response, err := s.client.Do(s.request(adminKey, route, ""))
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)

	db.MustExec("UPDATE issuances SET issued_at = 'unreadable' WHERE serial = 1")
	s.call(adminKey, route, "").refused(http.StatusServiceUnavailable, issuance.Unavailable)
}

func TestAuditAndExportOutlastTheWriteTimeout(t *testing.T) {
	s := start(t, keyed())
	s.call(apiKey, "POST /coupons/open/issue-batch", batchOf(100, "u%d")).is(http.StatusOK)
	hasty := s.serve(keyed(), func(server *http.Server) { server.WriteTimeout = time.Nanosecond })
	assert.Equal(t, "[]", hasty.call(adminKey, "GET /coupons/open/audit", "").is(http.StatusOK).raw("problems"))
	assert.Equal(t, 101, strings.Count(hasty.call(adminKey, export, "").body, "\n"))
}
