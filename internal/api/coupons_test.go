package api_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

const fullTerms = `{"key": "새해 50%?", "name": "새해 \"쿠폰\"", "total_quantity": 5e3, "access": "backend", "paused": true,
	"starts_at": "2127-02-01T10:00:00+09:00", "ends_at": "2127-02-02T00:00:00.5-05:00", "validity_days": 7.0,
	"valid_until": "2127-03-01T00:00:00Z", "metadata": {"z": 12345678901234567890, "a": [1.50, "<b>"]}}`

func TestACouponReadsBackAsItWasCreated(t *testing.T) {
	s, started := start(t, keyed()), time.Now()
	created := s.call(adminKey, "POST /coupons", fullTerms, "Content-Type: application/x-www-form-urlencoded").is(http.StatusCreated)
	assert.JSONEq(t, `{"id": 4, "key": "새해 50%?", "name": "새해 \"쿠폰\"", "total_quantity": 5000, "access": "backend",
		"starts_at": "2127-02-01T01:00:00Z", "ends_at": "2127-02-02T05:00:00.500Z", "validity_days": 7,
		"valid_until": "2127-03-01T00:00:00Z", "paused": true, "metadata": {"z": 12345678901234567890, "a": [1.5, "<b>"]},
		"issued_quantity": 0, "remaining_quantity": 5000, "state": "scheduled", "version": 1,
		"server_time": "now"}`, created.timeless())
	created.since(started, "server_time")
	assert.Contains(t, created.body, `{"z":12345678901234567890,"a":[1.50,"<b>"]}`)

	for _, path := range []string{created.header.Get("Location"), "/coupons/" + url.PathEscape("새해 50%?")} {
		read := s.call(apiKey, "GET "+path, "")
		assert.Equal(t, created.timeless(), read.timeless())
		assert.Equal(t, `"1"`, read.header.Get("ETag"))
	}
	assert.Equal(t, created.timeless(), s.call(adminKey, "POST /coupons", "\uFEFF"+fullTerms+"\r\n").is(http.StatusOK).timeless())
	s.call(adminKey, "POST /coupons", `{"key":"drop","name":"x","total_quantity":1}`).refused(http.StatusConflict, issuance.KeyTaken)
}

func TestOmittedFieldsStayAndNullClears(t *testing.T) {
	s := start(t, keyed())
	s.call(adminKey, "POST /coupons", fullTerms).is(http.StatusCreated)
	before := s.call(apiKey, "GET /coupons/4", "")

	renamed := s.call(adminKey, "PATCH /coupons/4", `{"key": "lunar"}`).is(http.StatusOK)
	assert.Equal(t, strings.NewReplacer("새해 50%?", "lunar", `"version":1`, `"version":2`).Replace(before.timeless()), renamed.timeless())
	assert.Equal(t, renamed.timeless(), s.call(apiKey, "GET /coupons/lunar", "").timeless())

	cleared := s.call(adminKey, "PATCH /coupons/4", `{"key":null, "starts_at":null, "ends_at":null, "validity_days":null,
		"valid_until":null, "metadata":null, "paused":false, "access":"user", "name":"Plain", "total_quantity":1}`)
	plain := s.call(adminKey, "POST /coupons", `{"name": "Plain", "total_quantity": 1}`)
	assert.JSONEq(t, `{"id": 5, "key": null, "name": "Plain", "total_quantity": 1, "access": "user", "starts_at": null,
		"ends_at": null, "validity_days": null, "valid_until": null, "paused": false, "metadata": {}, "issued_quantity": 0,
		"remaining_quantity": 1, "state": "open", "version": 1, "server_time": "now"}`, plain.timeless())
	assert.Equal(t, strings.NewReplacer(`"id":5`, `"id":4`, `"version":1`, `"version":3`).Replace(plain.timeless()), cleared.timeless())
}

func TestBadTermsAreRefusedByName(t *testing.T) {
	s := start(t, keyed())
	for member, words := range map[string]string{
		`"ends_at": "2027-03-01"`:             `ends_at must be a time with its offset, such as "2027-03-01T00:00:00+09:00"`,
		`"starts_at": "2027-03-01T00:00:00"`:  "starts_at must be a time with its offset",
		`"valid_until": 1800000000`:           "valid_until must be an ISO 8601 time",
		`"total_quantity": 0`:                 "total_quantity must be a whole number",
		`"total_quantity": 1.5`:               "total_quantity must be a whole number",
		`"total_quantity": "five"`:            "total_quantity must be a whole number",
		`"total_quantity": 100000001`:         "total_quantity must be a whole number",
		`"total_quantity": 1e999`:             "total_quantity must be a whole number",
		`"total_quantity": null`:              "total_quantity must be a whole number",
		`"validity_days": 0`:                  "validity_days must be a whole number",
		`"validity_days": "7d"`:               "validity_days must be a whole number",
		`"total_quantity": 1e18`:              "total_quantity must be a whole number",
		`"name": {}`:                          "name must be a string",
		`"key": 7`:                            "key must be a string",
		`"access": ["user"]`:                  "access must be a string",
		`"starts_at": "1970-01-01T00:00:00Z"`: "starts_at must fall in the years",
		`"name": null`:                        "name must be a string",
		`"access": null`:                      "access must be a string",
		`"paused": null`:                      "paused must be true or false",
		`"paused": "false"`:                   "paused must be true or false",
		`"key": ""`:                           "key must not be empty",
		`"metadata": []`:                      "metadata must be a JSON object",
		`"metadata": {"a": 1, "a": 2}`:        "metadata/a",
		`"Name": "x"`:                         `"Name" is not a field`,
		`"quantity": 5`:                       `"quantity" is not a field`,
	} {
		s.call(adminKey, "POST /coupons", "{"+member+"}").invalid(words)
		s.call(adminKey, "PATCH /coupons/drop", "{"+member+"}").invalid(words)
		s.call(adminKey, "PATCH /coupons/none", "{"+member+"}").invalid(words) // before the look-up
	}
	s.call(adminKey, "PATCH /coupons/none", `{"validity_days": 36501}`).invalid("validity_days must be a whole number from 1 to 36500")
	s.call(adminKey, "POST /coupons", `{"issued_quantity": 9}`).invalid(`"issued_quantity" is read-only`)
	s.call(adminKey, "POST /coupons", `{"total_quantity": 1}`).invalid("name is required")
	s.call(adminKey, "POST /coupons", `{"name": "x"}`).invalid("total_quantity")
	s.call(adminKey, "PATCH /coupons/drop", `{"access": "all"}`).invalid("access must be")
	assert.Equal(t, "1", s.call(adminKey, "GET /coupons/drop", "").raw("version"))
}

func TestEveryRFC3339SpellingIsTheSameMoment(t *testing.T) {
	s := start(t, keyed())
	for _, at := range []string{"2027-03-01 09:00:00+09:00", "2027-03-01t00:00:00z", "2027-03-01T00:00:00.000000-00:00"} {
		assert.Equal(t, `"2027-03-01T00:00:00Z"`, s.call(adminKey, "PATCH /coupons/drop", `{"ends_at":"`+at+`"}`).raw("ends_at"))
	}
	s.call(adminKey, "PATCH /coupons/drop", `{"ends_at":"2027-03-01 09:00:00"}`).invalid("offset")
}

func TestMetadataIsKeptAsWrittenAndReplacedWhole(t *testing.T) {
	s := start(t, keyed())
	s.call(adminKey, "PATCH /coupons/drop", `{"metadata": {"z": "\u00e9\/<", "a": [1e3, -0.0]}}`).is(http.StatusOK)
	assert.Contains(t, s.call(adminKey, "GET /coupons", "").body, `"metadata":{"z":"\u00e9\/<","a":[1e3,-0.0]}`)

	padded := func(size int) string {
		return `{"metadata": { "a" : "` + strings.Repeat("x", size-len(`{"a":""}`)) + `" }}`
	}
	s.call(adminKey, "PATCH /coupons/drop", padded(16<<10)).is(http.StatusOK)
	s.call(adminKey, "PATCH /coupons/drop", padded(16<<10+1)).invalid("metadata must be at most 16384 bytes")
}

func TestHistoryShowsClearedTermsAsTheAPIDoes(t *testing.T) {
	s := start(t, keyed())
	s.call(adminKey, "PATCH /coupons/drop", `{"key": null, "validity_days": null, "metadata": {}, "ends_at": "2127-01-01T00:00:00Z"}`)
	events := field[[]issuance.Event](s.call(adminKey, "GET /coupons/1/history", ""), "items")
	require.Len(t, events, 2)
	assert.JSONEq(t, `{"key": {"from": "drop", "to": null}, "validity_days": {"from": 7, "to": null},
		"metadata": {"from": {"off": 20}, "to": {}}, "ends_at": {"from": null, "to": "2127-01-01T00:00:00Z"}}`, string(events[1].Changes))
}

func TestAPolledCouponKeepsUpWithTheClock(t *testing.T) {
	s := start(t, keyed())
	first := s.call("", "GET /coupons/open", "").raw("server_time")
	assert.Eventually(t, func() bool { return s.call("", "GET /coupons/open", "").raw("server_time") != first }, time.Minute, time.Millisecond)
}

func TestMetadataHasADepthLimit(t *testing.T) {
	nested := func(depth int) string {
		return `{"metadata":` + strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth+1)
	}
	s := start(t, keyed())
	s.call(adminKey, "PATCH /coupons/drop", nested(30)).is(http.StatusOK)
	s.call(adminKey, "PATCH /coupons/drop", nested(31)).invalid("metadata", "30 deep")
}

func TestIfMatchGuardsAnEdit(t *testing.T) {
	s := start(t, keyed())
	for header, status := range map[string]int{
		`"2"`: 200, `2`: 200, `W/"2"`: 200, `*`: 200, `"1", W/"2" ,"9"`: 200, `"other", "2"`: 200,
		`"1"`: 412, `"1", "3"`: 412, `"0"`: 412, `0`: 412, `"other"`: 412, `"99999999999999999999"`: 412,
		``: 400, `two`: 400, `"2`: 400, `-1`: 400, `*, "2"`: 400, strings.Repeat(`"2",`, 20) + `"2"`: 400,
	} {
		path := s.call(adminKey, "POST /coupons", `{"name": "First", "total_quantity": 1}`).header.Get("Location")
		s.call(adminKey, "PATCH "+path, `{"name": "Second"}`).is(http.StatusOK)
		got := s.call(adminKey, "PATCH "+path, `{"name": "Third"}`, "If-Match: "+header)
		assert.Equal(t, status, got.status, header)
		assert.Equal(t, status == 200, s.call(adminKey, "GET "+path, "").header.Get("ETag") == `"3"`, header)
	}
}

func TestCursorsWalkAListToItsEnd(t *testing.T) {
	s := start(t, keyed())
	s.call(apiKey, "POST /coupons/hidden/issue-batch", batchOf(250, "u%d")).is(http.StatusOK)

	var sizes []int
	var last int64
	for cursor := new(""); cursor != nil; {
		page := s.call(adminKey, "GET /coupons/hidden/issuances?cursor="+*cursor, "").is(http.StatusOK)
		items := field[[]issuance.Issuance](page, "items")
		assert.Equal(t, last+1, items[0].Serial)
		sizes, last, cursor = append(sizes, len(items)), items[len(items)-1].Serial, field[*string](page, "next_cursor")
	}
	assert.Equal(t, []int{100, 100, 50}, sizes)
	assert.Len(t, field[[]issuance.Issuance](s.call(adminKey, "GET /coupons/hidden/issuances?limit=1000", ""), "items"), 250)

	for query, words := range map[string]string{
		"limit=0": "limit", "limit=1001": "limit", "limit=ten": "limit", "limit=1&limit=2": "once",
		"cursor=100": "cursor", "cursor=LTE": "cursor", "cursor=%zz": "URL-encoded",
	} {
		for _, path := range []string{"/coupons", "/wallet", "/coupons/drop/issuances", "/coupons/drop/history"} {
			s.call(adminKey, "GET "+path+"?"+query, "", "X-User-Id: bob").invalid(words)
		}
	}
}

func TestStatsGiveTheBacklogsAge(t *testing.T) {
	s := start(t, keyed())
	assert.Contains(t, s.call(adminKey, "GET /coupons/drop/stats", "").body, `"backlog":0,"oldest_unwritten_ms":0,"claims":{}}`)

	// The store refuses this win, so it stays in the backlog.
	s.hideTable("issuances")
	started := time.Now()
	go func() { _ = s.deps.Claims.Claim(issuance.Claim{CouponID: 1, User: "bob", Arrived: time.Now()}) }()
	var got answer
	require.Eventually(t, func() bool {
		got = s.call(adminKey, "GET /coupons/drop/stats", "")
		return got.raw("claims") != "{}" && got.raw("oldest_unwritten_ms") != "0"
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, "1", got.raw("backlog"))
	assert.LessOrEqual(t, field[int64](got, "oldest_unwritten_ms"), time.Since(started).Milliseconds()+1)
	assert.JSONEq(t, s.call(adminKey, "GET /coupons/drop", "").timeless(), answer{body: got.raw("coupon")}.timeless())
}
