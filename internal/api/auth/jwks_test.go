package auth_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

// login publishes a key set, as a shop's login service does.
type login struct {
	cfg      auth.Config
	server   *httptest.Server
	document atomic.Pointer[string] // nil answers 500
	frozen   atomic.Bool
	fetches  atomic.Int64
}

func newLogin(t testing.TB, keys ...string) *login {
	l := &login{cfg: keyed()}
	l.publish(keys...)
	l.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.fetches.Add(1)
		switch document := l.document.Load(); {
		case l.frozen.Load():
			<-r.Context().Done()
		case document == nil:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			_, _ = io.WriteString(w, *document)
		}
	}))
	t.Cleanup(l.server.Close)
	l.cfg.JWTSecrets, l.cfg.JWKSURL = nil, l.server.URL+"/keys?token=hush"
	return l
}

func (l *login) publish(keys ...string) {
	l.document.Store(new(`{"keys":[` + strings.Join(keys, ",") + `]}`))
}

func jwk(t testing.TB, kid string, alg jwkset.ALG, key crypto.Signer) string {
	public, err := jwkset.NewJWKFromKey(key.Public(), jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: kid, ALG: alg}})
	require.NoError(t, err)
	text, err := json.Marshal(public.Marshal())
	require.NoError(t, err)
	return string(text)
}

func ecKey(t testing.TB) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func rsaKey(t testing.TB, bits int) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, bits)
	require.NoError(t, err)
	return key
}

// codeFor returns "" for a token that is accepted. It asks again while the keys are
// on their way, as a client would.
func (r *rig) codeFor(token string) issuance.Code {
	for range 20 {
		_, err := r.Identify(bearer(token))
		if code := issuance.CodeOf(err); code != issuance.Unavailable {
			return code
		}
	}
	return issuance.Unavailable
}

func TestEachPublishedKeyHasOneAlgorithm(t *testing.T) {
	strong, weak, ec := rsaKey(t, 2048), rsaKey(t, 1024), ecKey(t)
	ed := ed25519.NewKeyFromSeed([]byte(secret))
	s := start(t, newLogin(t,
		jwk(t, "rsa", "", strong), jwk(t, "pss", "PS256", strong), jwk(t, "ec", "", ec), jwk(t, "ed", "", ed), jwk(t, "weak", "", weak),
		`{"use":"enc",`+jwk(t, "enc", "", strong)[1:], `{"x5c":["broken"],`+jwk(t, "certified", "", ec)[1:],
		`{"kty":"oct","kid":"oct","alg":"HS256","k":"`+encode(secret)+`"}`, `{"kty":"future"}`, `7`,
	).cfg)

	bob := claimsOf("bob")
	for i, token := range []string{
		sign(t, jwt.SigningMethodRS256, strong, "rsa", bob), sign(t, jwt.SigningMethodPS256, strong, "pss", bob),
		sign(t, jwt.SigningMethodES256, ec, "ec", bob), sign(t, jwt.SigningMethodEdDSA, ed, "ed", bob),
		sign(t, jwt.SigningMethodES256, ec, "certified", bob), sign(t, jwt.SigningMethodRS256, strong, "", bob),
	} {
		assert.Empty(t, s.codeFor(token), i)
	}
	for i, token := range []string{
		sign(t, jwt.SigningMethodRS512, strong, "rsa", bob), sign(t, jwt.SigningMethodRS256, strong, "pss", bob),
		sign(t, jwt.SigningMethodRS256, weak, "weak", bob), sign(t, jwt.SigningMethodRS256, strong, "enc", bob),
		sign(t, jwt.SigningMethodES256, ecKey(t), "ec", bob), sign(t, jwt.SigningMethodHS256, []byte(secret), "oct", bob),
		sign(t, jwt.SigningMethodHS256, strong.N.Bytes(), "rsa", bob),
		sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "rsa", bob),
	} {
		for range 2 { // a failure must not be remembered as a success
			assert.Equal(t, auth.Unauthenticated, s.codeFor(token), i)
		}
	}
}

func TestANewKeyWorksAtOnceAndAWithdrawnOneStops(t *testing.T) {
	for _, kids := range [][2]string{{"old", "new"}, {"", ""}} {
		old, next := ecKey(t), ecKey(t)
		l := newLogin(t, jwk(t, kids[0], "", old))
		s := start(t, l.cfg)
		remembered := sign(t, jwt.SigningMethodES256, old, kids[0], claimsOf("bob"))
		assert.Empty(t, s.codeFor(remembered))

		l.publish(jwk(t, kids[1], "", next))
		assert.Empty(t, s.codeFor(sign(t, jwt.SigningMethodES256, next, kids[1], claimsOf("bob"))))
		assert.Equal(t, auth.Unauthenticated, s.codeFor(remembered))
	}
}

func TestAVerifiedTokenStillExpires(t *testing.T) {
	t.Parallel()
	key, claims := ecKey(t), claimsOf("bob")
	s := start(t, newLogin(t, jwk(t, "k", "", key)).cfg)
	claims["exp"] = time.Now().Unix() + 3
	token := sign(t, jwt.SigningMethodES256, key, "k", claims)
	require.Empty(t, s.codeFor(token))
	assert.Eventually(t, func() bool { return s.codeFor(token) == auth.Unauthenticated }, time.Minute, 100*time.Millisecond)
}

func TestMadeUpKeyIDsCannotFloodTheIssuer(t *testing.T) {
	key := ecKey(t)
	l := newLogin(t, jwk(t, "k", "", key))
	started, s := time.Now(), start(t, l.cfg)
	for i := range 100 {
		assert.Equal(t, auth.Unauthenticated, s.codeFor(sign(t, jwt.SigningMethodES256, key, strconv.Itoa(i), claimsOf("bob"))))
	}
	assert.LessOrEqual(t, l.fetches.Load(), 4+int64(time.Since(started)/time.Second))
}

func TestKnownKeysWorkWhileTheIssuerIsDown(t *testing.T) {
	key := ecKey(t)
	for _, fail := range []func(*login){
		func(l *login) { l.frozen.Store(true) },
		func(l *login) { l.document.Store(nil) },
		func(l *login) { l.document.Store(new(`{"error":"maintenance"}`)) },
	} {
		l := newLogin(t, jwk(t, "k", "", key))
		s := start(t, l.cfg)
		fail(l)
		s.refuses(sign(t, jwt.SigningMethodES256, key, "new", claimsOf("bob")), issuance.Unavailable)
		s.accepts(sign(t, jwt.SigningMethodES256, key, "k", claimsOf("bob")), "bob")
	}
}

func TestAFailedRefreshIsLoggedWithoutTheURLsSecret(t *testing.T) {
	key := ecKey(t)
	l := newLogin(t, jwk(t, "k", "", key))
	s := start(t, l.cfg)
	l.server.Close()
	s.refuses(sign(t, jwt.SigningMethodES256, key, "new", claimsOf("bob")), issuance.Unavailable)
	require.Eventually(t, func() bool { return strings.Contains(s.logged(), "--jwks-url") }, time.Minute, 10*time.Millisecond)
	assert.NotContains(t, s.logged(), "hush")
}

func TestStartUpNeedsAUsableKeySet(t *testing.T) {
	l := newLogin(t)
	for _, document := range []*string{nil, new("<html>"), new(`{"keys":[]}`), new(strings.Repeat(" ", 2<<20))} {
		l.document.Store(document)
		_, err := auth.New(t.Context(), l.cfg, slog.New(slog.DiscardHandler))
		assert.ErrorContains(t, err, "--jwks-url")
	}
	l.cfg.JWKSURL = strings.Replace(l.cfg.JWKSURL, "http:", "https:", 1)
	_, err := auth.New(t.Context(), l.cfg, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "--jwks-url")
	assert.NotContains(t, err.Error(), "hush")
}
