package client_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/issuance"
)

func serve(t *testing.T, handler http.HandlerFunc) *client.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return client.New(server.URL+"/", "the-key")
}

func TestAClaimsRefusalIsAnAnswer(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST /coupons/7/issue", r.Method+" "+r.URL.Path)
		assert.Equal(t, "Bearer the-key", r.Header.Get("Authorization"))
		switch r.Header.Get("X-User-Id") {
		case "새 손님":
			fmt.Fprint(w, `{"coupon_id":7,"user_id":"새 손님","serial":3,"expires_at":null}`)
		case "holder":
			w.WriteHeader(http.StatusConflict)
			fmt.Fprint(w, `{"status":409,"code":"ALREADY_ISSUED","issuance":{"serial":2}}`)
		default:
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprint(w, `{"code":"QUEUE_FULL"}`)
		}
	})
	for user, want := range map[string]client.Answer{
		"새 손님":   {Status: 200, Code: client.Issued, Issuance: &client.Issuance{CouponID: 7, UserID: "새 손님", Serial: 3}},
		"holder": {Status: 409, Code: "ALREADY_ISSUED", Issuance: &client.Issuance{Serial: 2}},
		"late":   {Status: 503, Code: "QUEUE_FULL", RetryAfter: 2 * time.Second},
	} {
		got, err := c.Claim(t.Context(), 7, user)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestOtherRefusalsAreErrorsThatNameTheCause(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.Error(w, "no upstream", http.StatusBadGateway)
			return
		}
		w.WriteHeader(http.StatusConflict)
		fmt.Fprint(w, `{"code":"EXPIRED","detail":"too late"}`)
	})
	_, err := c.Redeem(t.Context(), 7, "u", "order")
	assert.Equal(t, "EXPIRED", client.Code(err))
	require.EqualError(t, err, "409 EXPIRED: too late")

	_, err = c.Get(t.Context(), 7)
	assert.Empty(t, client.Code(err))
	require.ErrorContains(t, err, "no upstream")
}

func TestAnEditSendsOnlyWhatItSets(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.JSONEq(t, `{"paused":false}`, string(body))
		assert.Equal(t, `"4"`, r.Header.Get("If-Match"))
		fmt.Fprint(w, `{"id":7,"version":5}`)
	})
	coupon, err := c.Patch(t.Context(), 7, client.Edit{Paused: new(false), IfVersion: 4})
	require.NoError(t, err)
	assert.EqualValues(t, 5, coupon.Version)
}

func TestAllIssuancesFollowsTheCursor(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("cursor") == "a&b" {
			fmt.Fprint(w, `{"items":[{"serial":2}],"next_cursor":null}`)
			return
		}
		fmt.Fprint(w, `{"items":[{"serial":1}],"next_cursor":"a&b"}`)
	})
	all, err := c.AllIssuances(t.Context(), 7)
	require.NoError(t, err)
	assert.Equal(t, []client.Issuance{{Serial: 1}, {Serial: 2}}, all)
}

func TestMetricSumsMatchingSeriesAndRefusesUnknownNames(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "# TYPE claims_total counter\nclaims_total{outcome=\"won\"} 3\nclaims_total{outcome=\"late\"} 4\n")
	})
	all, err := c.Metric(t.Context(), "claims_total", nil)
	require.NoError(t, err)
	assert.InDelta(t, 7, all, 0)
	won, err := c.Metric(t.Context(), "claims_total", client.Labels{"outcome": "won"})
	require.NoError(t, err)
	assert.InDelta(t, 3, won, 0)
	_, err = c.Metric(t.Context(), "claim_total", nil)
	require.ErrorContains(t, err, "claim_total")
}

func TestAPolicyHasEveryTerm(t *testing.T) {
	names := func(terms reflect.Type) (names []string) {
		for field := range terms.Fields() {
			names = append(names, strings.TrimSuffix(field.Tag.Get("json"), ",omitzero"))
		}
		return names
	}
	assert.ElementsMatch(t, names(reflect.TypeFor[issuance.Terms]()), names(reflect.TypeFor[client.Terms]()))
}
