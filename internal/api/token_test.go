package api_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func encode[T string | []byte](part T) string {
	return base64.RawURLEncoding.EncodeToString([]byte(part))
}

// signRaw signs JSON that a JWT library would not write.
func signRaw(t *testing.T, header, claims string) string {
	signed := encode(header) + "." + encode(claims)
	signature, err := jwt.SigningMethodHS256.Sign(signed, []byte(secret))
	require.NoError(t, err)
	return signed + "." + encode(signature)
}

func TestATokensClaimsAreChecked(t *testing.T) {
	s, at := start(t, keyed()), time.Now().Unix()
	for _, c := range []struct {
		change jwt.MapClaims
		names  string // in the refusal
	}{
		{jwt.MapClaims{"aud": []string{"other", audience}, "roles": []string{"x"}}, ""},
		{jwt.MapClaims{"exp": float64(at) + 600.5, "nbf": at + 30}, ""},
		{jwt.MapClaims{"exp": at - 1}, "expired"},
		{jwt.MapClaims{"exp": nil}, "exp"},
		{jwt.MapClaims{"exp": "9999999999"}, "exp"},
		{jwt.MapClaims{"nbf": at + 600}, "nbf"},
		{jwt.MapClaims{"iss": issuer + "/"}, "iss"},
		{jwt.MapClaims{"iss": nil}, "iss"},
		{jwt.MapClaims{"aud": "other"}, "aud"},
		{jwt.MapClaims{"aud": []string{"other"}}, "aud"},
		{jwt.MapClaims{"aud": nil}, "aud"},
		{jwt.MapClaims{"sub": nil}, "sub"},
		{jwt.MapClaims{"sub": 7}, "sub"},
		{jwt.MapClaims{"sub": "bob "}, "sub"},
	} {
		claims := claimsOf("bob")
		maps.Copy(claims, c.change)
		for name, value := range claims {
			if value == nil {
				delete(claims, name)
			}
		}
		// The token before must lend nothing to this one.
		s.call(tokenOf(t, "eve"), "GET /wallet", "").is(http.StatusOK)
		got := s.call(sign(t, jwt.SigningMethodHS256, []byte(secret), "", claims), "GET /wallet", "")
		if c.names == "" {
			got.is(http.StatusOK)
		} else {
			got.refused(http.StatusUnauthorized, "UNAUTHENTICATED", c.names)
		}
	}
}

func TestATokenNeverBecomesAnotherUser(t *testing.T) {
	s := start(t, keyed())
	with := func(members string) string {
		return signRaw(t, `{"alg":"HS256"}`, fmt.Sprintf(`{"iss":%q,"aud":%q,"exp":9999999999,%s}`, issuer, audience, members))
	}
	assert.Equal(t, `"bob"`, s.call(with(`"sub":"bob","SUB":"eve"`), "POST /coupons/drop/issue", "").raw("user_id"))
	for _, members := range []string{`"sub":"bob","sub":"eve"`, `"sub":"\ud800"`, "\"sub\":\"\xff\"", `"Sub":"eve"`} {
		s.call(with(members), "GET /wallet", "").is(http.StatusUnauthorized)
	}
}

func TestOnlyTheSecretAndItsAlgorithmSign(t *testing.T) {
	s := start(t, keyed())
	bob, eve := strings.Split(tokenOf(t, "bob"), "."), strings.Split(tokenOf(t, "eve"), ".")
	claims := fmt.Sprintf(`{"iss":%q,"aud":%q,"exp":9999999999,"sub":"bob"}`, issuer, audience)
	s.call(signRaw(t, `{"alg":"HS256"}`, claims), "GET /wallet", "").is(http.StatusOK)
	for _, token := range []string{
		bob[0] + "." + bob[1] + "." + eve[2], bob[0] + "." + bob[1] + ".", bob[0] + "." + bob[1], "..", strings.Join(bob, ".") + ".",
		sign(t, jwt.SigningMethodHS256, []byte(secret+"x"), "", claimsOf("bob")),
		sign(t, jwt.SigningMethodHS512, []byte(secret), "", claimsOf("bob")),
		sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", claimsOf("bob")),
		signRaw(t, `{"alg":"none"}`, claims), signRaw(t, `{}`, claims), signRaw(t, ``, claims),
		signRaw(t, `{"alg":"HS256","crit":["b64"]}`, claims),
	} {
		s.call(token, "GET /wallet", "").is(http.StatusUnauthorized)
	}
}

func TestSecretsRotate(t *testing.T) {
	cfg := keyed()
	cfg.JWTSecrets, cfg.JWTSecretAlg = []string{secret, secret + "-next"}, "HS512"
	s := start(t, cfg)
	for _, key := range cfg.JWTSecrets {
		s.call(sign(t, jwt.SigningMethodHS512, []byte(key), "", claimsOf("bob")), "GET /wallet", "").is(http.StatusOK)
	}
	s.call(tokenOf(t, "bob"), "GET /wallet", "").refused(http.StatusUnauthorized, "UNAUTHENTICATED", "HS512")
}
