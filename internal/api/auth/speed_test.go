package auth_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

// measure presents each token in turn.
func measure(b *testing.B, cfg auth.Config, want issuance.Code, tokens ...string) {
	s := start(b, cfg)
	values := make([]string, len(tokens))
	for i, token := range tokens {
		values[i] = "Bearer " + token
	}
	header := http.Header{"Authorization": {""}}
	value := header["Authorization"]
	var err error
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		value[0] = values[i%len(values)]
		_, err = s.Identify(header)
	}
	require.Equal(b, want, issuance.CodeOf(err))
}

func BenchmarkToken(b *testing.B) {
	crowd := make([]string, 100_000) // more than are cached, so each is new at its turn
	for i := range crowd {
		crowd[i] = tokenOf(b, "user-"+strconv.Itoa(i))
	}
	b.Run("HS256-new", func(b *testing.B) { measure(b, keyed(), "", crowd...) })
	b.Run("HS256-seen", func(b *testing.B) { measure(b, keyed(), "", crowd[0]) })

	benchmarkPublicKey(b, jwt.SigningMethodRS256, rsaKey(b, 2048))
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(b, err)
	benchmarkPublicKey(b, jwt.SigningMethodES256, key)
}

func benchmarkPublicKey(b *testing.B, method jwt.SigningMethod, key crypto.Signer) {
	cfg := newLogin(b, jwk(b, "k", "", key)).cfg
	token := sign(b, method, key, "k", claimsOf("bob"))
	// An expired token is verified as a new one is, and is never cached.
	claims := claimsOf("bob")
	claims["exp"] = 1
	expired := sign(b, method, key, "k", claims)
	b.Run(method.Alg()+"-new", func(b *testing.B) { measure(b, cfg, auth.Unauthenticated, expired) })
	b.Run(method.Alg()+"-seen", func(b *testing.B) { measure(b, cfg, "", token) })

	// This is the least that a new token can cost.
	b.Run(method.Alg()+"-signature", func(b *testing.B) {
		lastDot := strings.LastIndex(token, ".")
		signature, err := base64.RawURLEncoding.DecodeString(token[lastDot+1:])
		for err == nil && b.Loop() {
			err = method.Verify(token[:lastDot], signature, key.Public())
		}
		require.NoError(b, err)
	})
}
