package api_test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"coupond/internal/api"
	"coupond/internal/api/auth"
	"coupond/issuance"
)

// goodBody returns a body that the route accepts.
func goodBody(route string) string {
	if strings.HasPrefix(route, "PATCH") {
		return `{"paused": true}`
	}
	if strings.HasPrefix(route, "GET") {
		return ""
	}
	return map[string]string{
		"coupons": `{"name": "New", "total_quantity": 1}`, "issue-batch": `{"user_ids": ["eve"]}`,
		"redeem": `{"order_id": "o-1"}`, "release": `{"order_id": "o-1"}`, "revoke": `{"user_id": "bob"}`,
		"resume": `{"hold": "0123456789abcdef"}`,
	}[path.Base(route)]
}

func TestEveryRouteAgainstEveryCaller(t *testing.T) {
	ranks := []string{"anyone", "user", "backend", "operator"}
	credentials := []string{"", tokenOf(t, "bob"), apiKey, adminKey}
	for route, least := range documentedCallers(t) {
		t.Run(route, func(t *testing.T) {
			s := start(t, keyed())
			for rank, credential := range credentials {
				id := s.call(adminKey, "POST /coupons", `{"name": "Fresh", "total_quantity": 3}`).raw("id")
				concrete := strings.ReplaceAll(route, "{id}", id)
				if path.Base(route) != "issue" {
					s.claim(id, "bob").is(http.StatusOK)
				}
				got := s.call(credential, concrete, goodBody(route), "X-User-Id: bob")
				switch {
				case rank >= slices.Index(ranks, least):
					assert.Equal(t, 2, got.status/100, "%s: %s", ranks[rank], got.body)
				case credential == "":
					got.refused(http.StatusUnauthorized, "UNAUTHENTICATED")
				default:
					got.refused(http.StatusForbidden, "FORBIDDEN")
				}
				if credential == adminKey && least != "anyone" {
					s.call(adminKey+"x", concrete, goodBody(route), "X-User-Id: bob").is(http.StatusUnauthorized)
				}
			}
		})
	}
}

func TestOnlyAWholeKeyInOneBearerHeaderCounts(t *testing.T) {
	cfg := keyed()
	cfg.AdminKeys = append(cfg.AdminKeys, "the-next-admin-key-1")
	s := start(t, cfg)
	for _, good := range []string{"Bearer " + adminKey, "bearer  " + adminKey, "Bearer the-next-admin-key-1"} {
		s.call("", "GET /coupons", "", "Authorization: "+good).is(http.StatusOK)
	}
	for _, bad := range []string{"", "Bearer", adminKey, "Basic " + adminKey, "Bearer " + adminKey[:16], "Bearer " + strings.ToUpper(adminKey)} {
		s.call("", "GET /coupons", "", "Authorization: "+bad).is(http.StatusUnauthorized)
	}
	s.call(adminKey, "GET /coupons", "", "Authorization: Bearer "+apiKey).is(http.StatusUnauthorized)
}

func TestAUserIsAlwaysTheTokensSubject(t *testing.T) {
	s, eve := start(t, keyed()), tokenOf(t, "eve")
	s.claim("drop", "bob").is(http.StatusOK)

	assert.Equal(t, "[]", s.call(eve, "GET /wallet", "", "X-User-Id: bob").raw("items"))
	s.call(eve, "GET /wallet/drop", "", "X-User-Id: bob").refused(http.StatusNotFound, issuance.NotIssued)
	assert.Equal(t, `"eve"`, s.call(eve, "POST /coupons/drop/issue", "", "X-User-Id: bob").raw("user_id"))
}

func TestAHiddenCouponLooksLikeNone(t *testing.T) {
	s, bob := start(t, keyed()), tokenOf(t, "bob")
	s.claim("hidden", "bob").is(http.StatusOK)

	for _, route := range []string{"GET /coupons/{id}", "POST /coupons/{id}/issue", "GET /wallet/{id}"} {
		for credential, status := range map[string]int{bob: http.StatusNotFound, "": http.StatusUnauthorized} {
			none := s.call(credential, strings.ReplaceAll(route, "{id}", "none"), "").is(status)
			for _, ref := range []string{"hidden", "2"} {
				assert.Equal(t, none.body, s.call(credential, strings.ReplaceAll(route, "{id}", ref), "").is(status).body)
			}
		}
	}
	assert.Equal(t, "[]", s.call(bob, "GET /wallet", "").raw("items"))
	assert.Contains(t, s.call(apiKey, "GET /wallet", "", "X-User-Id: bob").raw("items"), "Hidden")
}

func TestOnlyPublicCouponsMayBeCached(t *testing.T) {
	s := start(t, keyed())
	for _, credential := range []string{"", tokenOf(t, "bob"), apiKey} {
		header := s.call(credential, "GET /coupons/open", "").is(http.StatusOK).header
		assert.Equal(t, "public, max-age=1", header.Get("Cache-Control"))
		assert.Empty(t, header.Get("ETag"), "a cache would revalidate an old count")
	}
	for _, route := range []string{"GET /coupons/open", "GET /coupons/drop", "GET /coupons/none", "GET /coupons", "GET /wallet"} {
		assert.Equal(t, "no-store", s.call(adminKey, route, "", "X-User-Id: bob").header.Get("Cache-Control"), route)
	}
}

func TestWithoutKeysOnlyThisMachinesOwnPagesMayCall(t *testing.T) {
	s := start(t, api.Config{Config: auth.Config{LoopbackOnly: true}, CORSOrigins: []string{"http://localhost:3000"}})
	for _, headers := range [][]string{
		{}, {"Host: localhost:8080"}, {"Host: [::1]:8080"}, {"Host: LOCALHOST"}, {"Authorization: Bearer anything"},
		{"Sec-Fetch-Site: none"}, {"Sec-Fetch-Site: same-origin", "Origin: " + s.server.URL},
		{"Sec-Fetch-Site: same-site", "Origin: http://localhost:3000"},
	} {
		s.call("", "POST /coupons", goodBody("POST /coupons"), headers...).is(http.StatusCreated)
	}
	for _, headers := range [][]string{
		{"Host: shop.example"}, {"Host: localhost.shop.example"}, {"Host: 127.0.0.1.shop.example:8080"},
		{"Host: shop.example", "Origin: http://shop.example", "Sec-Fetch-Site: same-origin"},
		{"Origin: https://shop.example"}, {"Origin: null"}, {"Origin: http://localhost:3001"},
		{"Sec-Fetch-Site: cross-site"}, {"Sec-Fetch-Site: same-site"},
	} {
		s.call("", "POST /coupons", goodBody("POST /coupons"), headers...).refused(http.StatusForbidden, "FORBIDDEN")
		s.call("", "GET /coupons", "", headers...).refused(http.StatusForbidden, "FORBIDDEN")
	}
	s.call("", "GET /console", "", "Sec-Fetch-Site: cross-site").is(http.StatusOK)
	s.call("", "GET /console", "", "Host: shop.example").is(http.StatusForbidden)
}

func TestAKeyEndsKeylessMode(t *testing.T) {
	s := start(t, api.Config{Config: auth.Config{LoopbackOnly: true, AdminKeys: []string{adminKey}}})
	s.call("", "GET /coupons", "").is(http.StatusUnauthorized)
	s.call(tokenOf(t, "bob"), "GET /wallet", "").is(http.StatusUnauthorized)
	s.call(adminKey, "GET /coupons", "", "Host: shop.example").is(http.StatusOK)
}

func TestCORSAdmitsTheNamedOriginsOnly(t *testing.T) {
	const allowed = "Access-Control-Allow-Origin"
	preflight := func(s *site, origin string) http.Header {
		return s.call("", "OPTIONS /coupons/drop/issue", "", "Origin: "+origin,
			"Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization").header
	}
	assert.Empty(t, preflight(start(t, keyed()), "https://shop.example").Get(allowed))

	cfg := keyed()
	cfg.CORSOrigins = []string{"https://shop.example", "https://*.mall.example"}
	s := start(t, cfg)
	for _, origin := range []string{"https://shop.example", "https://m.mall.example"} {
		assert.Equal(t, origin, preflight(s, origin).Get(allowed))
		refusal := s.call("", "POST /coupons/drop/issue", "", "Origin: "+origin).is(http.StatusUnauthorized)
		assert.Equal(t, origin, refusal.header.Get(allowed))
		assert.Contains(t, refusal.header.Get("Access-Control-Expose-Headers"), "Retry-After")
	}
	assert.Empty(t, preflight(s, "https://other.example").Get(allowed))
}
