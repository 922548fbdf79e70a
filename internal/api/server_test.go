package api_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api"
	"coupond/internal/audit"
	"coupond/issuance"
)

var routesWithBodies = []string{
	"POST /coupons", "PATCH /coupons/drop", "POST /coupons/drop/issue-batch",
	"POST /coupons/drop/redeem", "POST /coupons/drop/release", "POST /coupons/drop/revoke",
}

func TestMalformedBodiesAreRefusedBriefly(t *testing.T) {
	s := start(t, keyed())
	for _, route := range routesWithBodies {
		good := goodBody(route)
		name, _, _ := strings.Cut(good, ":")
		for _, body := range []string{
			"", " ", "null", "[]", `"x"`, "name=x", "\xff\xfe{\x00}\x00", "{", good[:len(good)-1], good[:len(good)-1] + ",}",
			good + good, good + "x", good + "]", good[:len(good)-1] + "," + good[1:], strings.ToUpper(good),
			`{"` + strings.Repeat("k", 100_000) + `":1}`, name + ":" + strings.Repeat("[", 100_000),
			name + ":" + strings.Repeat(`{"a":`, 9000) + "1" + strings.Repeat("}", 9001),
		} {
			got := s.call(adminKey, route, body, "X-User-Id: bob")
			got.invalid()
			assert.Less(t, len(got.body), 500)
			assert.NotRegexp(t, `Go |unmarshal|issuance\.|jsontext`, got.body)
		}
	}
}

func TestHugeBodiesAreRefusedWithOrWithoutALength(t *testing.T) {
	// The bodies never end, so with no timeout only a refusal that does not wait can come.
	s := start(t, keyed(), func(server *http.Server) { server.ReadTimeout = 0 })
	huge := strings.Repeat(" ", 1<<20+1)
	for _, route := range routesWithBodies {
		head := route + " HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + adminKey + "\r\nX-User-Id: bob\r\n"
		assert.Contains(t, s.exchange(head+"Content-Length: 99999999999\r\n\r\n"), "TOO_LARGE", route)
		assert.Contains(t, s.exchange(head+"Transfer-Encoding: chunked\r\n\r\n200000\r\n"+huge), "TOO_LARGE", route)
	}
	s.call(apiKey, "POST /coupons/drop/issue", huge[:129<<10], "X-User-Id: bob").refused(http.StatusRequestEntityTooLarge, "TOO_LARGE")
	assert.Contains(t, s.exchange("GET /healthz HTTP/1.1\r\nHost: x\r\nCookie: "+strings.Repeat("x", 40<<10)), "HTTP/1.1 431")
}

// exchange sends bytes, and returns the answer, or "" if the server just closes.
func (s *site) exchange(request string) string {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.server.Listener.Addr().String())
	require.NoError(s.t, err)
	defer conn.Close()
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	go func() { _, _ = io.WriteString(conn, request) }() // the server may stop reading
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NotErrorIs(s.t, err, os.ErrDeadlineExceeded)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	answer, _ := httputil.DumpResponse(response, true) // a reset may follow the answer
	return string(answer)
}

func TestSlowRequestsAreCutOff(t *testing.T) {
	s := start(t, keyed(), func(server *http.Server) {
		server.ReadHeaderTimeout /= 20
		server.ReadTimeout /= 20
	})
	assert.Empty(t, s.exchange("POST /coupons HTTP/1.1\r\nHost: x\r\n"), "unfinished headers get no answer")
	answer := s.exchange("POST /coupons HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + adminKey + "\r\nContent-Length: 99\r\n\r\n{")
	assert.Contains(t, answer, "HTTP/1.1 400")
	assert.Contains(t, answer, "must arrive whole")
}

func TestUnknownRoutesAndMethodsAreProblemsToo(t *testing.T) {
	s := start(t, keyed())
	for _, route := range []string{"GET /", "GET /Coupons", "POST /coupons/1/issue//", "GET /coupons/a%2Fb"} {
		s.call(adminKey, route, "").refused(http.StatusNotFound, "NOT_FOUND")
	}
	got := s.call(adminKey, "GET /coupons/1/issue", "").refused(http.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED")
	assert.Equal(t, "POST", got.header.Get("Allow"))
}

func TestAFailuresCauseStaysInTheLog(t *testing.T) {
	const cause = "no such table"
	s := start(t, keyed())
	s.claim("drop", "bob")
	s.call(adminKey, "GET /coupons/drop/issuances", "").is(http.StatusOK) // the win has its row now
	for _, table := range []string{"coupons", "issuances", "history"} {
		s.hideTable(table)
	}
	started := time.Now()
	for _, route := range []string{
		"GET /coupons", "POST /coupons", "PATCH /coupons/drop", "POST /coupons/drop/archive",
		"GET /wallet", "GET /wallet/drop", "POST /coupons/drop/redeem", "POST /coupons/drop/release", "POST /coupons/drop/revoke",
		"GET /coupons/drop/issuances", "GET /coupons/drop/history", "GET /coupons/drop/audit",
	} {
		got := s.call(adminKey, route, goodBody(route), "X-User-Id: bob").refused(http.StatusServiceUnavailable, issuance.Unavailable)
		assert.NotContains(t, got.body, cause)
	}
	lines := s.log.all()
	require.NotEmpty(t, lines)
	assert.Contains(t, lines[0], cause)
	assert.LessOrEqual(t, len(lines), 1+int(time.Since(started)/time.Second))
}

func TestAnUnknownOutcomesCauseStaysInTheLog(t *testing.T) {
	s := start(t, keyed()).with(func(deps *api.Deps) {
		deps.Audit = func(context.Context, *issuance.Coupon) (audit.Report, error) {
			return audit.Report{}, issuance.Unknown(errors.New("cannot reach db.internal"))
		}
	})
	got := s.call(adminKey, "GET /coupons/drop/audit", "").refused(http.StatusServiceUnavailable, issuance.OutcomeUnknown)
	assert.NotContains(t, got.body, "db.internal")
	assert.Contains(t, strings.Join(s.log.all(), ""), "db.internal")
}

func TestReadinessIgnoresSharedServers(t *testing.T) {
	s := start(t, keyed())
	reporting := func(health api.Health) *site {
		return s.with(func(deps *api.Deps) { deps.Health = func() api.Health { return health } })
	}
	outage := reporting(api.Health{Ready: true, Servers: map[string]string{"redis": "down"}})
	assert.JSONEq(t, `{"ready":true,"servers":{"redis":"down"}}`, outage.call("", "GET /readyz", "").is(http.StatusOK).body)
	draining := reporting(api.Health{Ready: false})
	draining.call("", "GET /readyz", "").is(http.StatusServiceUnavailable)
	draining.call("", "HEAD /healthz", "").is(http.StatusOK)
}

func TestTheConsoleAndTheDocumentAreServed(t *testing.T) {
	s := start(t, keyed())
	for _, path := range []string{"/console", "/console/"} {
		assert.Contains(t, s.call("", "GET "+path, "").is(http.StatusOK).body, "<title>")
	}
	assert.Equal(t, api.OpenAPI, s.call("", "GET /openapi.yaml", "").body)
}
