package api_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/golang-jwt/jwt/v5"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"coupond/internal/api"
	"coupond/internal/api/auth"
	"coupond/internal/server"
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
		JWTSecrets: []string{secret}, JWTIssuer: issuer, JWTAudiences: []string{audience},
	}}
}

func newServer(t testing.TB, cfg api.Config, deps api.Deps) (*http.Server, error) {
	callers, err := auth.New(t.Context(), cfg.Config, deps.Log)
	require.NoError(t, err)
	deps.Callers = callers
	return api.New(cfg, deps)
}

// site is the API on a loopback port, over an embedded instance with the coupons
// "drop" (1), "hidden" (2) and "open" (3). Every answer is held to openapi.yaml.
type site struct {
	t testing.TB
	// folder is the instance's data folder, and deps its services.
	folder string
	deps   api.Deps
	server *httptest.Server
	client *http.Client
	// observed has the code of each claim's answer, and log the API's log lines.
	observed *list[issuance.Code]
	log      *logLines
}

// list is a slice that handlers add to while a test reads it.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

type logLines struct{ list[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.add(string(line))
	return len(line), nil
}

// embed runs an instance in embedded mode until the test ends, and returns its services.
func embed(t testing.TB, folder string) api.Deps {
	var cfg server.ServeConfig
	_, err := kong.Must(&cfg).Parse([]string{"--listen=127.0.0.1:0", "--data=" + folder, "--admin-key=" + adminKey})
	require.NoError(t, err)
	ready, ended := make(chan api.Deps, 1), make(chan error, 1)
	cfg.OnReady = func(deps api.Deps) { ready <- deps }
	go func() { ended <- server.Serve(t.Context(), cfg, slog.New(slog.DiscardHandler)) }()
	select {
	case err := <-ended:
		t.Fatalf("the instance did not start: %v", err)
		return api.Deps{}
	case deps := <-ready:
		t.Cleanup(func() { assert.NoError(t, <-ended) })
		return deps
	}
}

func start(t testing.TB, cfg api.Config, tune ...func(*http.Server)) *site {
	t.Helper()
	s := site{t: t, folder: t.TempDir(), observed: &list[issuance.Code]{}, log: &logLines{}}
	s.deps = embed(t, s.folder)
	s.deps.Log = slog.New(slog.NewJSONHandler(s.log, nil))
	s.deps.ObserveClaim = func(code issuance.Code, _ time.Duration) { s.observed.add(code) }
	for _, terms := range []issuance.Terms{
		{Key: "drop", Name: "Drop", Total: 3, Access: issuance.AccessUser, ValidityDays: 7, Metadata: `{"off":20}`},
		{Key: "hidden", Name: "Hidden", Total: 10_000, Access: issuance.AccessBackend},
		{Key: "open", Name: "Open", Total: 100, Access: issuance.AccessPublic},
	} {
		_, _, err := s.deps.Coupons.Create(t.Context(), terms)
		require.NoError(t, err)
	}
	return s.serve(cfg, tune...)
}

// serve returns another site over the same instance.
func (s site) serve(cfg api.Config, tune ...func(*http.Server)) *site {
	httpServer, err := newServer(s.t, cfg, s.deps)
	require.NoError(s.t, err)
	for _, change := range tune {
		change(httpServer)
	}
	s.server = httptest.NewUnstartedServer(nil)
	s.server.Config = httpServer
	s.server.Start()
	s.t.Cleanup(s.server.Close)
	s.client = &http.Client{Transport: apitest.Transport(s.t, s.server.Client().Transport)}
	return &s
}

// with returns another site over the same instance, with some services replaced.
func (s site) with(replace func(*api.Deps)) *site {
	replace(&s.deps)
	return s.serve(keyed())
}

// database opens the instance's store behind its back.
func (s *site) database() *sqlx.DB {
	db, err := sqlx.Open("sqlite", filepath.Join(s.folder, "coupond.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { assert.NoError(s.t, db.Close()) })
	return db
}

// hideTable makes every statement on a table fail until the test ends.
func (s *site) hideTable(table string) {
	db := s.database()
	db.MustExec("ALTER TABLE " + table + " RENAME TO hidden_" + table)
	s.t.Cleanup(func() { db.MustExec("ALTER TABLE hidden_" + table + " RENAME TO " + table) })
}

type answer struct {
	t      testing.TB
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

var serverTime = regexp.MustCompile(`"server_time":"[^"]+"`)

// timeless returns the body with "now" for the server's time.
func (a answer) timeless() string { return serverTime.ReplaceAllString(a.body, `"server_time":"now"`) }

// since returns a time in the body, having checked that it is from start to now.
func (a answer) since(start time.Time, name string) issuance.Instant {
	a.t.Helper()
	at := field[issuance.Instant](a, name)
	assert.WithinRange(a.t, at.Time(), start.Truncate(time.Millisecond), time.Now())
	return at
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
