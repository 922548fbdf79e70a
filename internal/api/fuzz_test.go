package api

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

// Whatever the API accepts, a second library must read the same way.

func FuzzTerms(f *testing.F) {
	f.Add(`{"name":"새해","total_quantity":5e3,"key":null,"ends_at":"2027-03-01T00:00:00+09:00","metadata":{"a":[1, {}]}}`)
	f.Add(`{"name":"a\"\u0000","paused":true,"validity_days":7,"access":"public"}`)
	f.Add(`{"name":"\ud800","name":1}[`)
	f.Fuzz(func(t *testing.T, body string) {
		coupon := &issuance.Coupon{}
		if err := decode([]byte(body), &coupon.Terms); err != nil {
			require.Equal(t, issuance.InvalidRequest, issuance.CodeOf(err))
			return
		}
		require.True(t, json.Valid(bytes.TrimPrefix([]byte(body), []byte("\uFEFF"))))
		answer, err := encode(showCoupon(issuance.CouponView{Coupon: coupon}))
		require.NoError(t, err)
		var shown issuance.Terms
		require.NoError(t, json.Unmarshal(answer, &shown))
		assert.True(t, coupon.Same(shown), "%+v was shown as %+v", coupon.Terms, shown)
	})
}

func FuzzUsers(f *testing.F) {
	f.Add(`["a", "b\u006fb", "\ud83d\ude00", "a,b"]`)
	f.Add(`[46, 12345678901234567890123, "46"]`)
	f.Add(`["\udc00", 7, [[]]]`)
	f.Fuzz(func(t *testing.T, list string) {
		body := []byte(`{"user_ids":` + list + `}`)
		var request batchRequest
		var users []string
		err := decode(body, &request)
		if err == nil {
			users, err = request.users()
		}
		if err != nil {
			require.Equal(t, issuance.InvalidRequest, issuance.CodeOf(err))
			return
		}
		var sent map[string][]json.RawMessage
		require.NoError(t, json.Unmarshal(body, &sent))
		require.Len(t, users, len(sent["user_ids"]))
		for i, value := range sent["user_ids"] {
			want := string(value) // a number's digits
			if value[0] == '"' {
				require.NoError(t, json.Unmarshal(value, &want))
			}
			assert.Equal(t, want, users[i])
			assert.NoError(t, issuance.CheckNewID("user", users[i]))
		}
	})
}

func FuzzIfMatch(f *testing.F) {
	for _, seed := range []string{`"3"`, `W/"3", 4`, `*`, `"`, `"0"`, `,`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		versions, err := parseIfMatch([]string{header})
		if err == nil {
			require.NotEmpty(t, versions)
			assert.Equal(t, header == "*", versions[len(versions)-1] < 1, "only * may match every version")
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add("100", formatCursor(42))
	f.Add("-1", "=")
	f.Fuzz(func(t *testing.T, limit, cursor string) {
		if at, err := parseCursor(url.Values{"limit": {limit}, "cursor": {cursor}}); err == nil {
			assert.Equal(t, cursor, formatCursor(at.After))
			assert.True(t, at.After >= 0 && at.Limit >= 1 && at.Limit <= maxPageSize)
		}
	})
}

func FuzzSpreadsheetText(f *testing.F) {
	for _, seed := range []string{"=1+1", "'a", "", "bob"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cell := spreadsheetText(text)
		assert.NotRegexp(t, `^[-=+@]`, cell)
		assert.Equal(t, text, strings.TrimPrefix(cell, "'"))
	})
}
