package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"coupond/internal/api"
	"coupond/internal/api/auth"
	"coupond/internal/audit"
	"coupond/issuance"
	"coupond/test/apitest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	adminKey = "admin-key-0123456789"
	apiKey   = "api-key-0123456789ab"
	secret   = "a-secret-of-thirty-two-bytes-012"
	issuer   = "https://login.shop.example"
	audience = "coupons"
)

func keyed() api.Config {
	return api.Config{Config: auth.Config{
		AdminKeys: []string{adminKey}, APIKeys: []string{apiKey},
		JWTSecrets: []string{secret}, JWTIssuer: issuer, JWTAudience: audience,
	}}
}

func newServer(t testing.TB, cfg api.Config, deps api.Deps) (*http.Server, error) {
	callers, err := auth.New(t.Context(), cfg.Config, deps.Log)
	require.NoError(t, err)
	deps.Callers = callers
	return api.New(cfg, deps)
}

// site is the API on a loopback port, over a fake shop with the coupons "drop" (1),
// "hidden" (2) and "open" (3). Every answer is held to openapi.yaml.
type site struct {
	t      *testing.T
	shop   *fakeShop
	server *httptest.Server
	client *http.Client

	// The shop's lock guards these.
	observed []issuance.Code
	log      bytes.Buffer
	unready  bool
	auditFor time.Duration
}

func (s *site) Write(line []byte) (int, error) {
	defer s.shop.lock()()
	return s.log.Write(line)
}

func (s *site) deps() api.Deps {
	text := func(contentType string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			_, _ = io.WriteString(w, r.URL.Path)
		})
	}
	return api.Deps{
		Coupons: s.shop, Wallets: s.shop, Claims: s.shop, Metrics: text("text/plain; version=0.0.4"), Console: text("text/html"),
		Log: slog.New(slog.NewJSONHandler(s, nil)),
		Audit: func(_ context.Context, c *issuance.Coupon) (audit.Report, error) {
			defer s.shop.lock()()
			time.Sleep(s.auditFor)
			return audit.Report{CouponID: c.ID, OK: true, Total: c.Total, Gate: "open"}, s.shop.failure
		},
		Health: func() api.Health {
			defer s.shop.lock()()
			return api.Health{Ready: !s.unready, Servers: map[string]string{"redis": "down"}}
		},
		ObserveClaim: func(code issuance.Code, _ time.Duration) {
			s.shop.with(func() { s.observed = append(s.observed, code) })
		},
	}
}

func newSite(t *testing.T) *site {
	s := &site{t: t, shop: &fakeShop{holdings: map[int64][]issuance.Holding{}}}
	for _, terms := range []issuance.Terms{
		{Key: "drop", Name: "Drop", Total: 3, Access: issuance.AccessUser, ValidityDays: 7, Metadata: `{"off":20}`},
		{Key: "hidden", Name: "Hidden", Total: 2000, Access: issuance.AccessBackend},
		{Key: "open", Name: "Open", Total: 100, Access: issuance.AccessPublic},
	} {
		_, _, err := s.shop.Create(t.Context(), terms)
		require.NoError(t, err)
	}
	return s
}

func start(t *testing.T, cfg api.Config, tune ...func(*http.Server)) *site {
	t.Helper()
	s := newSite(t)
	server, err := newServer(t, cfg, s.deps())
	require.NoError(t, err)
	for _, change := range tune {
		change(server)
	}
	s.server = httptest.NewUnstartedServer(nil)
	s.server.Config = server
	s.server.Start()
	t.Cleanup(s.server.Close)
	s.client = &http.Client{Transport: apitest.Transport(t, s.server.Client().Transport)}
	return s
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// request builds a request from a route such as "GET /wallet" and headers such as "X-User-Id: bob".
func (s *site) request(credential, route, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.server.URL+path, strings.NewReader(body))
	require.NoError(s.t, err)
	if credential != "" {
		request.Header.Set("Authorization", "Bearer "+credential)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	return request
}

func (s *site) do(request *http.Request) answer {
	s.t.Helper()
	response, err := s.client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return answer{t: s.t, status: response.StatusCode, header: response.Header, body: string(body)}
}

func (s *site) call(credential, route, body string, headers ...string) answer {
	s.t.Helper()
	return s.do(s.request(credential, route, body, headers...))
}

func (s *site) claim(coupon, user string) answer {
	s.t.Helper()
	return s.call(apiKey, "POST /coupons/"+coupon+"/issue", "", "X-User-Id: "+user)
}

func (a answer) is(status int) answer {
	a.t.Helper()
	assert.Equal(a.t, status, a.status, a.body)
	return a
}

// refused checks the code, and that the detail has each of the words.
func (a answer) refused(status int, code issuance.Code, words ...string) answer {
	a.t.Helper()
	a.is(status)
	assert.Equal(a.t, code, field[issuance.Code](a, "code"), a.body)
	assert.Equal(a.t, status, field[int](a, "status"))
	for _, word := range words {
		assert.Contains(a.t, field[string](a, "detail"), word)
	}
	return a
}

func (a answer) invalid(words ...string) {
	a.t.Helper()
	a.refused(http.StatusBadRequest, issuance.InvalidRequest, words...)
}

func (a answer) raw(name string) string {
	a.t.Helper()
	var fields map[string]json.RawMessage
	require.NoError(a.t, json.Unmarshal([]byte(a.body), &fields), a.body)
	require.Contains(a.t, fields, name, a.body)
	return string(fields[name])
}

func field[T any](a answer, name string) (value T) {
	a.t.Helper()
	require.NoError(a.t, json.Unmarshal([]byte(a.raw(name)), &value))
	return value
}

func claimsOf(user string) jwt.MapClaims {
	return jwt.MapClaims{"sub": user, "iss": issuer, "aud": audience, "exp": time.Now().Add(time.Hour).Unix()}
}

func tokenOf(t testing.TB, user string) string {
	return sign(t, jwt.SigningMethodHS256, []byte(secret), "", claimsOf(user))
}

func sign[Key any](t testing.TB, method jwt.SigningMethod, key Key, kid string, claims jwt.MapClaims) string {
	token := jwt.NewWithClaims(method, claims)
	if kid != "" {
		token.Header["kid"] = kid
	}
	text, err := token.SignedString(key)
	require.NoError(t, err)
	return text
}
