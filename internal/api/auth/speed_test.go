package auth_test

import (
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

	key := rsaKey(b, 2048)
	cfg := newLogin(b, jwk(b, "k", "", key)).cfg
	token := sign(b, jwt.SigningMethodRS256, key, "k", claimsOf("bob"))
	// A wrong signature costs what a new token does, and is never cached.
	other := sign(b, jwt.SigningMethodRS256, key, "k", claimsOf("eve"))
	wrong := token[:strings.LastIndex(token, ".")] + other[strings.LastIndex(other, "."):]
	b.Run("RS256-new", func(b *testing.B) { measure(b, cfg, auth.Unauthenticated, wrong) })
	b.Run("RS256-seen", func(b *testing.B) { measure(b, cfg, "", token) })
}
