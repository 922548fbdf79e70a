package api_test

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api"
	"coupond/issuance"
)

type discard struct {
	header http.Header
	status int
}

func (d *discard) Header() http.Header         { return d.header }
func (d *discard) WriteHeader(status int)      { d.status = status }
func (d *discard) Write(b []byte) (int, error) { return len(b), nil }

// repeater returns a function that serves a route without a network, with each
// credential in turn, and returns the status. Claims end in the given code without
// any work, which leaves the cost of the API alone.
func (s *site) repeater(code issuance.Code, route, body string, credentials ...string) func() int {
	const at = 1_800_000_000_407
	handler := s.with(func(deps *api.Deps) {
		deps.Claims = fixedClaims{Code: code, Issuance: issuance.Issuance{Serial: 1312, IssuedAt: at, ExpiresAt: at + 1}}
		deps.ObserveClaim = func(issuance.Code, time.Duration) {}
	}).server.Config.Handler
	method, path, _ := strings.Cut(route, " ")
	reader := strings.NewReader(body)
	request := httptest.NewRequestWithContext(s.t.Context(), method, path, io.NopCloser(reader))
	request.Header.Set("X-User-Id", "user-123456")
	var headers [][]string
	for _, credential := range credentials {
		headers = append(headers, []string{"Bearer " + credential})
	}
	w, turn := &discard{header: http.Header{}}, 0
	return func() int {
		reader.Reset(body)
		clear(w.header)
		request.Header["Authorization"] = headers[turn%len(headers)]
		turn++
		handler.ServeHTTP(w, request)
		return w.status
	}
}

const claimRoute = "POST /coupons/1/issue"

var claimStatuses = map[issuance.Code]int{issuance.Issued: 200, issuance.AlreadyIssued: 409, issuance.SoldOut: 409}

func TestAClaimAllocatesNothingInTheAPI(t *testing.T) {
	s := start(t, keyed())
	for code, status := range claimStatuses {
		claim := s.repeater(code, claimRoute, "", apiKey)
		require.Equal(t, status, claim())
		// The race detector makes pools drop items, so the best of many claims counts.
		least := math.Inf(1)
		for range 100 {
			least = min(least, testing.AllocsPerRun(1, func() { claim() }))
		}
		assert.Zero(t, least, code)
	}
}

func measure(b *testing.B, code issuance.Code, route, body string, status int, credentials ...string) {
	serve := start(b, keyed()).repeater(code, route, body, credentials...)
	require.Equal(b, status, serve())
	b.ReportAllocs()
	for b.Loop() {
		serve()
	}
}

func BenchmarkClaim(b *testing.B) {
	for code, status := range claimStatuses {
		b.Run(string(code), func(b *testing.B) { measure(b, code, claimRoute, "", status, apiKey) })
	}
}

func BenchmarkClaimWithToken(b *testing.B) {
	tokens := make([]string, 1000)
	for i := range tokens {
		tokens[i] = tokenOf(b, "user-"+strconv.Itoa(i))
	}
	measure(b, issuance.Issued, claimRoute, "", http.StatusOK, tokens...)
}

func BenchmarkBatchOf1000(b *testing.B) {
	measure(b, issuance.Issued, claimRoute+"-batch", batchOf(1000, "user-%06d"), http.StatusOK, apiKey)
}

func BenchmarkGetCoupon(b *testing.B) { measure(b, "", "GET /coupons/1", "", http.StatusOK, apiKey) }

func BenchmarkHealthz(b *testing.B) { measure(b, "", "GET /healthz", "", http.StatusOK, apiKey) }
