package auth_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

func TestATokensClaimsAreChecked(t *testing.T) {
	s, at := start(t, keyed()), time.Now().Unix()
	for _, c := range []struct {
		change jwt.MapClaims
		names  string // in the refusal
	}{
		{jwt.MapClaims{"aud": []string{"other", audience}, "roles": []string{"x"}}, ""},
		{jwt.MapClaims{"exp": float64(at) + 600.5, "nbf": at + 30}, ""},
		{jwt.MapClaims{"jti": 7, "iat": "today"}, ""},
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
		s.accepts(tokenOf(t, "eve"), "eve")
		token := sign(t, jwt.SigningMethodHS256, []byte(secret), "", claims)
		if c.names == "" {
			s.accepts(token, "bob")
		} else {
			s.refuses(token, auth.Unauthenticated, c.names)
		}
	}
}

func TestATokenNeverBecomesAnotherUser(t *testing.T) {
	s := start(t, keyed())
	with := func(members string) string {
		return signRaw(t, `{"alg":"HS256"}`, fmt.Sprintf(`{"iss":%q,"aud":%q,"exp":9999999999,%s}`, issuer, audience, members))
	}
	s.accepts(with(`"sub":"bob","SUB":"eve"`), "bob")
	for _, members := range []string{`"sub":"bob","sub":"eve"`, `"sub":"\ud800"`, "\"sub\":\"\xff\"", `"Sub":"eve"`} {
		s.refuses(with(members), auth.Unauthenticated)
	}
}

func TestOnlyTheSecretAndItsAlgorithmSign(t *testing.T) {
	s := start(t, keyed())
	bob, eve := strings.Split(tokenOf(t, "bob"), "."), strings.Split(tokenOf(t, "eve"), ".")
	claims := fmt.Sprintf(`{"iss":%q,"aud":%q,"exp":9999999999,"sub":"bob"}`, issuer, audience)
	s.accepts(signRaw(t, `{"alg":"HS256"}`, claims), "bob")
	for _, token := range []string{
		bob[0] + "." + bob[1] + "." + eve[2], bob[0] + "." + bob[1] + ".", bob[0] + "." + bob[1], "..", strings.Join(bob, ".") + ".",
		sign(t, jwt.SigningMethodHS256, []byte(secret+"x"), "", claimsOf("bob")),
		sign(t, jwt.SigningMethodHS512, []byte(secret), "", claimsOf("bob")),
		sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", claimsOf("bob")),
		signRaw(t, `{"alg":"none"}`, claims), signRaw(t, `{}`, claims), signRaw(t, ``, claims),
		signRaw(t, `{"alg":"HS256","crit":["b64"]}`, claims), signRaw(t, `{"alg":"HS256","kid":7}`, claims),
		signRaw(t, `null`, claims), signRaw(t, `{"alg":"HS256"}`, `null`), signRaw(t, `{"alg":"HS256"}`, claims+`{}`),
	} {
		s.refuses(token, auth.Unauthenticated)
	}
}

func TestSecretsRotate(t *testing.T) {
	cfg := keyed()
	cfg.JWTSecrets, cfg.JWTSecretAlg = []string{secret, secret + "-next"}, "HS512"
	s := start(t, cfg)
	for _, key := range cfg.JWTSecrets {
		s.accepts(sign(t, jwt.SigningMethodHS512, []byte(key), "", claimsOf("bob")), "bob")
	}
	s.refuses(tokenOf(t, "bob"), auth.Unauthenticated, "HS512")
}

// Whatever is accepted, the library's own claims and validator must read the same way.
func FuzzToken(f *testing.F) {
	cfg := keyed()
	cfg.JWTIssuer, cfg.JWTAudiences = "i", []string{"a"}
	s := start(f, cfg)
	reference := jwt.NewParser(jwt.WithValidMethods([]string{"HS256"}), jwt.WithIssuer("i"), jwt.WithAudience("a"),
		jwt.WithExpirationRequired(), jwt.WithLeeway(time.Minute))
	f.Add(`{"alg":"HS256"}`, `{"sub":"bob","iss":"i","aud":["a"],"exp":9999999999}`)
	f.Add(`{"alg":"none","crit":[]}`, `{"sub":"\ud800","iss":"i","aud":"\u0061","exp":1,"nbf":null}`)
	f.Fuzz(func(t *testing.T, header, claims string) {
		who, _ := s.Identify(bearer(header + claims))
		require.NotEqual(t, auth.User, who.Role)

		token := signRaw(t, header, claims)
		who, err := s.Identify(bearer(token))
		if err != nil {
			require.Equal(t, auth.Unauthenticated, issuance.CodeOf(err))
			return
		}
		want := jwt.MapClaims{}
		_, err = reference.ParseWithClaims(token, want, func(*jwt.Token) (any, error) { return []byte(secret), nil })
		require.NoError(t, err)
		assert.Equal(t, want["sub"], who.Subject)
	})
}
