package api_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"coupond/internal/api"
	"coupond/issuance"
)

// instantShop answers without work, which leaves the cost of the API alone.
type instantShop struct {
	*fakeShop
	coupon *issuance.Coupon
	code   issuance.Code
}

func (s instantShop) Lookup(context.Context, string) (*issuance.Coupon, error) { return s.coupon, nil }

func (s instantShop) View(context.Context, *issuance.Coupon) (issuance.CouponView, error) {
	return issuance.CouponView{Coupon: s.coupon, Issued: 1312, Now: now}, nil
}

func (s instantShop) Claim(couponID int64, user string, _ bool) issuance.Outcome {
	return issuance.Outcome{Code: s.code, Issuance: issuance.Issuance{CouponID: couponID, UserID: user, Serial: 1312, IssuedAt: now, ExpiresAt: now + 1}}
}

func (s instantShop) ClaimMany(couponID int64, users []string) []issuance.Outcome {
	outcomes := make([]issuance.Outcome, len(users))
	for i, user := range users {
		outcomes[i] = s.Claim(couponID, user, false)
	}
	return outcomes
}

type discard struct {
	header http.Header
	status int
}

func (d *discard) Header() http.Header         { return d.header }
func (d *discard) WriteHeader(status int)      { d.status = status }
func (d *discard) Write(b []byte) (int, error) { return len(b), nil }

// measure serves one route again and again, with each credential in turn.
func measure(b *testing.B, cfg api.Config, code issuance.Code, route, body string, status int, credentials ...string) {
	shop := instantShop{code: code, coupon: &issuance.Coupon{ID: 7, Terms: issuance.Terms{Name: "Drop", Total: 5000, Access: issuance.AccessUser}}}
	server, err := newServer(b, cfg, api.Deps{
		Coupons: shop, Wallets: shop, Claims: shop, ObserveClaim: func(issuance.Code, time.Duration) {}, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(b, err)
	method, path, _ := strings.Cut(route, " ")
	reader := strings.NewReader(body)
	request := httptest.NewRequestWithContext(b.Context(), method, path, io.NopCloser(reader))
	request.Header.Set("X-User-Id", "user-123456")
	var headers [][]string
	for _, credential := range credentials {
		headers = append(headers, []string{"Bearer " + credential})
	}
	w := &discard{header: http.Header{}}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		reader.Reset(body)
		clear(w.header)
		request.Header["Authorization"] = headers[i%len(headers)]
		server.Handler.ServeHTTP(w, request)
	}
	require.Equal(b, status, w.status)
}

const claimRoute = "POST /coupons/7/issue"

func BenchmarkClaim(b *testing.B) {
	for code, status := range map[issuance.Code]int{issuance.Issued: 200, issuance.AlreadyIssued: 409, issuance.SoldOut: 409} {
		b.Run(string(code), func(b *testing.B) { measure(b, keyed(), code, claimRoute, "", status, apiKey) })
	}
}

func BenchmarkClaimWithToken(b *testing.B) {
	b.Run("HS256", func(b *testing.B) {
		tokens := make([]string, 1000)
		for i := range tokens {
			tokens[i] = tokenOf(b, "user-"+strconv.Itoa(i))
		}
		measure(b, keyed(), issuance.Issued, claimRoute, "", http.StatusOK, tokens...)
	})
}

func BenchmarkBatchOf1000(b *testing.B) {
	measure(b, keyed(), issuance.Issued, claimRoute+"-batch", batchOf(1000, "user-%06d"), http.StatusOK, apiKey)
}

func BenchmarkGetCoupon(b *testing.B) {
	measure(b, keyed(), "", "GET /coupons/7", "", http.StatusOK, apiKey)
}

func BenchmarkHealthz(b *testing.B) {
	measure(b, keyed(), "", "GET /healthz", "", http.StatusOK, apiKey)
}
