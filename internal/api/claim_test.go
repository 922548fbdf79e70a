package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api"
	"coupond/issuance"
)

func TestAWinnerSeesTheSameIssuanceAgain(t *testing.T) {
	s, started := start(t, keyed()), time.Now()
	won := s.claim("drop", "bob").is(http.StatusOK)
	at := won.since(started, "issued_at")
	want := fmt.Sprintf(`{"coupon_id":1,"user_id":"bob","serial":1,"issued_at":%q,"expires_at":%q}`, at, issuance.At(at.Time().AddDate(0, 0, 7)))
	assert.JSONEq(t, want, won.body)
	assert.JSONEq(t, want, s.claim("1", "bob").refused(http.StatusConflict, issuance.AlreadyIssued).raw("issuance"))
	s.claim("none", "bob").refused(http.StatusNotFound, issuance.CouponNotFound)
	assert.Equal(t, []issuance.Code{issuance.Issued, issuance.AlreadyIssued, issuance.CouponNotFound}, s.observed.all())
}

func TestACouponsTermsRefuseClaims(t *testing.T) {
	s := start(t, keyed())
	s.claim("drop", "bob").is(http.StatusOK)
	for _, step := range []struct {
		edit string
		code issuance.Code
	}{
		{`{"total_quantity": 1}`, issuance.SoldOut},
		{`{"paused": true}`, issuance.Paused},
		{`{"ends_at": "2001-01-01T00:00:00Z"}`, issuance.Ended},
		{`{"ends_at": null, "starts_at": "2999-01-01T00:00:00Z"}`, issuance.NotStarted},
	} {
		s.call(adminKey, "PATCH /coupons/drop", step.edit).is(http.StatusOK)
		got := s.claim("drop", "eve").refused(http.StatusConflict, step.code)
		assert.Equal(t, step.code == issuance.NotStarted, got.header.Get("Retry-After") != "", step.code)
	}
}

// fixedClaims gives every claim one outcome, without any work.
type fixedClaims issuance.Outcome

func (f fixedClaims) Claim(claim issuance.Claim) issuance.Outcome {
	couponID, user := claim.CouponID, claim.User
	f.Issuance.CouponID, f.Issuance.UserID = couponID, user
	return issuance.Outcome(f)
}

func (f fixedClaims) ClaimMany(couponID int64, users []string, _ time.Time) []issuance.Outcome {
	outcomes := make([]issuance.Outcome, len(users))
	for i, user := range users {
		outcomes[i] = f.Claim(issuance.Claim{CouponID: couponID, User: user})
	}
	return outcomes
}

func TestEachRefusalHasItsStatusAndRetryAfter(t *testing.T) {
	s := start(t, keyed())
	for _, c := range []struct {
		code       issuance.Code
		opensIn    time.Duration
		status     int
		retryAfter string
	}{
		{issuance.NotStarted, time.Millisecond, 409, "1"},
		{issuance.NotStarted, time.Minute, 409, "60"},
		{issuance.NotStarted, time.Minute + time.Millisecond, 409, "61"},
		{issuance.Ended, 0, 409, ""},
		{issuance.Paused, 0, 409, ""},
		{issuance.SoldOut, 0, 409, ""},
		{issuance.CouponNotFound, 0, 404, ""},
		{issuance.QueueFull, 0, 503, "1"},
		{issuance.Recovering, 0, 503, "1"},
		{issuance.Unavailable, 0, 503, "1"},
		{issuance.OutcomeUnknown, 0, 503, "1"},
	} {
		refusing := s.with(func(deps *api.Deps) { deps.Claims = fixedClaims{Code: c.code, OpensIn: c.opensIn} })
		assert.Equal(t, c.retryAfter, refusing.claim("drop", "bob").refused(c.status, c.code).header.Get("Retry-After"), c.code)
	}
}

func TestUserIDsComeBackByteForByte(t *testing.T) {
	s := start(t, keyed())
	for _, user := range []string{"Bob", "bob", "7", "007", "김철수", `a"b\c`, "<b>&", "a b", "a,b", "%41", "😀", strings.Repeat("x", 128)} {
		assert.Equal(t, user, field[string](s.claim("open", user).is(http.StatusOK), "user_id"))
		s.call(tokenOf(t, user), "POST /coupons/open/issue", "").refused(http.StatusConflict, issuance.AlreadyIssued)
	}
}

func TestABadUserHeaderTakesNothing(t *testing.T) {
	s := start(t, keyed())
	for _, route := range []string{"POST /coupons/drop/issue", "GET /wallet", "GET /wallet/drop", "POST /coupons/drop/redeem", "POST /coupons/drop/release"} {
		s.call(apiKey, route, goodBody(route)).invalid("X-User-Id", "required")
		s.call(apiKey, route, goodBody(route), "X-User-Id: bob", "x-user-id: eve").invalid("X-User-Id", "once")
		for _, user := range []string{"", "a\tb", "\xff", "a\u0085b", "bob\u3000", strings.Repeat("x", 129)} {
			s.call(apiKey, route, goodBody(route), "X-User-Id: "+user).invalid("X-User-Id")
		}
	}
	assert.Equal(t, "[]", s.call(adminKey, "GET /coupons/drop/issuances", "").raw("items"))
}

func TestABatchIsAnsweredInOrder(t *testing.T) {
	s := start(t, keyed())
	got := s.call(apiKey, "POST /coupons/drop/issue-batch", `{"user_ids": ["bob", "b\u006fb", "\ud83d\ude00", "c", "d"]}`).is(http.StatusOK)
	assert.Len(t, s.observed.all(), 5)

	results := field[[]json.RawMessage](got, "results")
	require.Len(t, results, 5)
	bobsIssuance := s.claim("drop", "bob").raw("issuance")
	assert.JSONEq(t, `{"user_id":"bob","code":"ISSUED","issuance":`+bobsIssuance+`}`, string(results[0]))
	assert.JSONEq(t, `{"user_id":"bob","code":"ALREADY_ISSUED","issuance":`+bobsIssuance+`}`, string(results[1]))
	assert.Contains(t, string(results[2]), `"user_id":"😀","code":"ISSUED"`)
	assert.JSONEq(t, `{"user_id":"d","code":"SOLD_OUT"}`, string(results[4]))
}

func batchOf(users int, format string) string {
	ids := make([]string, users)
	for i := range ids {
		ids[i] = fmt.Sprintf(format, i)
	}
	return `{"user_ids":["` + strings.Join(ids, `","`) + `"]}`
}

func TestTheLargestBatchFitsWithEveryByteEscaped(t *testing.T) {
	got := start(t, keyed()).call(apiKey, "POST /coupons/hidden/issue-batch", batchOf(1000, strings.Repeat(`\u003c`, 124)+"%04d"))
	assert.Len(t, field[[]json.RawMessage](got.is(http.StatusOK), "results"), 1000)
}

func TestOneBadIDRefusesTheWholeBatch(t *testing.T) {
	s := start(t, keyed())
	for body, words := range map[string]string{
		`{"user_ids": ["a", " b"]}`:              "user_ids[1] must not start",
		`{"user_ids": ["a", "b", 7.5]}`:          "user_ids[2] must be a string",
		`{"user_ids": [null]}`:                   "user_ids[0] must be a string",
		`{"user_ids": ["a", "\u0000"]}`:          "user_ids[1] must not contain control",
		`{"user_ids": ["a", "\ud800"]}`:          "user_ids/1",
		"{\"user_ids\": [\"a\", \"\xff\"]}":      "user_ids/1",
		`{"user_ids": ["a"], "user_ids": ["b"]}`: "duplicate",
		`{"USER_IDS": ["a"]}`:                    `"USER_IDS" is not a field`,
		`{"user_ids": "a"}`:                      "user_ids must be a list",
		`{"user_ids": null}`:                     "list of 1 to 1000",
		`{"user_ids": []}`:                       "list of 1 to 1000",
		`{}`:                                     "list of 1 to 1000",
		batchOf(1001, "u%d"):                     "list of 1 to 1000",
	} {
		s.call(apiKey, "POST /coupons/drop/issue-batch", body).invalid(words)
	}
	assert.Equal(t, "[]", s.call(adminKey, "GET /coupons/drop/issuances", "").raw("items"))
}

func TestTheRateLimitIsForOneUsersSingleClaims(t *testing.T) {
	cfg := keyed()
	cfg.RateLimit = 0.001
	s := start(t, cfg)
	s.claim("drop", "bob").is(http.StatusOK)

	limited := s.call(tokenOf(t, "bob"), "POST /coupons/open/issue", "").refused(http.StatusTooManyRequests, issuance.RateLimited)
	assert.Regexp(t, `^(1000|9\d\d)$`, limited.header.Get("Retry-After"))
	assert.Equal(t, []issuance.Code{issuance.Issued, issuance.RateLimited}, s.observed.all())
	s.call(apiKey, "GET /wallet/open", "", "X-User-Id: bob").refused(http.StatusNotFound, issuance.NotIssued)
	s.claim("drop", "Bob").is(http.StatusOK)
	assert.Contains(t, s.call(apiKey, "POST /coupons/open/issue-batch", `{"user_ids":["bob"]}`).body, `"ISSUED"`)
}

func TestAUsersWalletReadsAreLimitedAndUseUpNothingElse(t *testing.T) {
	cfg := keyed()
	cfg.RateLimit = 0.001
	s := start(t, cfg)
	bob := tokenOf(t, "bob")
	s.call(bob, "GET /wallet", "").is(http.StatusOK)
	for _, read := range []string{"GET /wallet", "GET /wallet/open"} {
		limited := s.call(bob, read, "").refused(http.StatusTooManyRequests, issuance.RateLimited)
		assert.Regexp(t, `^(1000|9\d\d)$`, limited.header.Get("Retry-After"))
		s.call(apiKey, read, "", "X-User-Id: bob").refused(http.StatusTooManyRequests, issuance.RateLimited)
	}
	assert.Empty(t, s.observed.all(), "a refused read is no claim")
	s.call(tokenOf(t, "ann"), "GET /wallet", "").is(http.StatusOK)

	s.call(bob, "POST /coupons/open/issue", "").is(http.StatusOK)
	for _, order := range []string{`{"order_id": "A"}`, `{"order_id": "B"}`} {
		s.call(bob, "GET /coupons/open", "").is(http.StatusOK)
		s.call(apiKey, "POST /coupons/open/redeem", order, "X-User-Id: bob").is(http.StatusOK)
		s.call(apiKey, "POST /coupons/open/release", order, "X-User-Id: bob").is(http.StatusOK)
	}
}
