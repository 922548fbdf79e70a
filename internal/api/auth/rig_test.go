package auth_test

import (
	"encoding/base64"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	adminKey = "admin-key-0123456789"
	apiKey   = "api-key-0123456789ab"
	secret   = "a-secret-of-thirty-two-bytes-012"
	issuer   = "https://login.shop.example"
	audience = "coupons"
)

func keyed() auth.Config {
	return auth.Config{
		AdminKeys: []string{adminKey}, APIKeys: []string{apiKey},
		JWTSecrets: []string{secret}, JWTIssuer: issuer, JWTAudiences: []string{audience},
	}
}

// rig is an authenticator that runs until the test ends.
type rig struct {
	*auth.Authenticator
	t testing.TB

	mu  sync.Mutex
	log []byte
}

func start(t testing.TB, cfg auth.Config) *rig {
	t.Helper()
	r := &rig{t: t}
	var err error
	r.Authenticator, err = auth.New(t.Context(), cfg, slog.New(slog.NewJSONHandler(r, nil)))
	require.NoError(t, err)
	var running sync.WaitGroup
	ctx := t.Context()
	running.Go(func() { assert.NoError(t, r.Run(ctx)) })
	t.Cleanup(running.Wait)
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, line...)
	return len(line), nil
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.log)
}

func bearer(credential string) http.Header {
	return http.Header{"Authorization": {"Bearer " + credential}}
}

func (r *rig) accepts(token, user string) {
	r.t.Helper()
	who, err := r.Identify(bearer(token))
	assert.NoError(r.t, err)
	assert.Equal(r.t, auth.Caller{Role: auth.User, Subject: user}, who)
}

// refuses checks the code, and that the detail has each of the words.
func (r *rig) refuses(token string, code issuance.Code, words ...string) {
	r.t.Helper()
	who, err := r.Identify(bearer(token))
	var refusal *issuance.Refusal
	require.ErrorAs(r.t, err, &refusal, token)
	assert.Zero(r.t, who)
	assert.Equal(r.t, code, refusal.Code, token)
	for _, word := range words {
		assert.Contains(r.t, refusal.Detail, word)
	}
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

func encode(part string) string { return base64.RawURLEncoding.EncodeToString([]byte(part)) }

// signRaw signs JSON that a JWT library would not write.
func signRaw(t testing.TB, header, claims string) string {
	signed := encode(header) + "." + encode(claims)
	signature, err := jwt.SigningMethodHS256.Sign(signed, []byte(secret))
	require.NoError(t, err)
	return signed + "." + encode(string(signature))
}
