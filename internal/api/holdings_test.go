package api_test

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestAnIssuanceIsRedeemedReleasedAndRevoked(t *testing.T) {
	const bob = "X-User-Id: bob"
	s := start(t, keyed())
	s.claim("drop", "bob")
	s.call(adminKey, "PATCH /coupons/drop", `{"paused": true}`)

	won := strings.TrimSuffix(bobsIssuance, "}")
	redeemed := won + `,"status":"redeemed","order_id":"주문-1","redeemed_at":"2027-01-15T08:00:00.407Z"`
	assert.JSONEq(t, redeemed+"}", s.call(apiKey, "POST /coupons/drop/redeem", `{"order_id":"주문-1"}`, bob).body)
	item := redeemed + `,"key":"drop","name":"Drop","metadata":{"off":20}}`
	assert.JSONEq(t, item, s.call(apiKey, "GET /wallet/drop", "", bob).body)
	assert.JSONEq(t, `{"items":[`+item+`],"next_cursor":null}`, s.call(apiKey, "GET /wallet", "", bob).body)

	s.call(apiKey, "POST /coupons/drop/redeem", `{"order_id":"o-2"}`, bob).refused(http.StatusConflict, issuance.AlreadyRedeemed, "another order")
	assert.JSONEq(t, won+`,"status":"issued","order_id":null,"redeemed_at":null}`,
		s.call(apiKey, "POST /coupons/drop/release", `{"order_id":"주문-1"}`, bob).body)
	assert.Equal(t, `"revoked"`, s.call(adminKey, "POST /coupons/drop/revoke", `{"user_id":"bob","reason":"two\naccounts"}`).raw("status"))

	all := field[[]issuance.Event](s.call(adminKey, "GET /coupons/drop/history", ""), "items")
	s.shop.with(func() { assert.Equal(t, s.shop.events, all) })
	assert.Equal(t, all[1:], field[[]issuance.Event](s.call(adminKey, "GET /coupons/drop/history?user_id=bob", ""), "items"))
	s.call(adminKey, "GET /coupons/drop/history?user_id=%ff", "").invalid("user_id")
}

func TestBadOrdersAndRevocationsAreRefusedByName(t *testing.T) {
	s := start(t, keyed())
	for _, value := range []string{`7`, `null`, `""`, `" o"`, `"\ud800"`, `"` + strings.Repeat("x", 129) + `"`} {
		s.call(apiKey, "POST /coupons/drop/redeem", `{"order_id":`+value+`}`, "X-User-Id: bob").invalid("order_id")
		s.call(adminKey, "POST /coupons/drop/revoke", `{"user_id":`+value+`}`).invalid("user_id")
	}
	s.call(apiKey, "POST /coupons/drop/release", `{}`, "X-User-Id: bob").invalid("order_id is required")
	s.call(apiKey, "POST /coupons/drop/redeem", `{"order_id":"o","user_id":"eve"}`, "X-User-Id: bob").invalid(`"user_id" is not a field`)
	s.call(adminKey, "POST /coupons/drop/revoke", `{"user_id":"bob","reason":"`+strings.Repeat("x", 3001)+`"}`).invalid("reason")
}

func TestAChangeHasADeadlineAndOutlivesItsCaller(t *testing.T) {
	s := start(t, keyed())
	s.claim("drop", "bob")
	s.shop.with(func() {
		s.shop.onChange = func(ctx context.Context) {
			_, bounded := ctx.Deadline()
			assert.True(t, bounded)
			assert.NotErrorIs(t, ctx.Err(), context.Canceled)
		}
	})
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
	s.call(apiKey, "POST /coupons/open/redeem", `{"order_id":"=A1"}`, "X-User-Id: =1+1").is(http.StatusOK)

	got := s.call(adminKey, export, "")
	assert.Equal(t, `attachment; filename="coupon-3-issuances.csv"`, got.header.Get("Content-Disposition"))
	rows, err := csv.NewReader(strings.NewReader(got.body)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, len(users)+1)
	assert.Equal(t, []string{"3", "1", "'=1+1", now.String(), "", "redeemed", "'=A1", now.String()}, rows[1])
	for i, want := range []string{"'=1+1", "'+82", "'-5", "'@a", "'＝1", "''q", `a,"b"`, "김철수", "a=b"} {
		assert.Equal(t, want, rows[i+1][2])
	}
	s.call(adminKey, "GET /coupons/open/issuances?format=xlsx", "").invalid("format")
}

func TestAFailedExportNeverLooksWhole(t *testing.T) {
	s := start(t, keyed())
	s.shop.export = func(func([]issuance.Holding) error) error { return issuance.Refuse(issuance.Recovering, "") }
	s.call(adminKey, export, "").refused(http.StatusServiceUnavailable, issuance.Recovering)

	s.shop.with(func() {
		s.shop.export = func(emit func([]issuance.Holding) error) error {
			return errors.Join(emit(make([]issuance.Holding, 3)), errors.New("the store went away"))
		}
	})
	response, err := s.client.Do(s.request(adminKey, export, ""))
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestAuditAndExportOutlastTheWriteTimeout(t *testing.T) {
	const timeout = 30 * time.Millisecond
	s := start(t, keyed(), func(server *http.Server) { server.WriteTimeout = timeout })
	s.auditFor = 2 * timeout
	s.shop.export = func(emit func([]issuance.Holding) error) error {
		time.Sleep(2 * timeout)
		return emit(make([]issuance.Holding, 1000))
	}
	assert.Equal(t, "[]", s.call(adminKey, "GET /coupons/open/audit", "").is(http.StatusOK).raw("problems"))
	assert.Equal(t, 1001, strings.Count(s.call(adminKey, export, "").body, "\n"))
}
