package bench

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"runtime"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"coupond/test/load"
)

const (
	// tokenParty is the tokens' issuer, their audience and the ID of their key.
	tokenParty = "couponbench"
	rsaBits    = 2048
)

// issuer signs a token for each user of one crowd. It lasts for the whole run, because
// signing is slow. Every trial has a new instance, to which each token is new again.
type issuer struct {
	method jwt.SigningMethod
	key    crypto.PrivateKey
	// args make coupond trust the tokens.
	args   []string
	keySet *httptest.Server // nil for a shared secret
	users  load.Users
	tokens []string // by user
}

// issuer returns the one issuer that signs by the method.
func (r *Rig) issuer(method jwt.SigningMethod) (*issuer, error) {
	if i, ok := r.issuers[method]; ok {
		return i, nil
	}
	i := &issuer{method: method, users: r.crowd(), args: []string{"--jwt-issuer", tokenParty, "--jwt-audience", tokenParty}}
	if err := i.makeKey(); err != nil {
		return nil, err
	}
	if r.issuers == nil {
		r.issuers = map[jwt.SigningMethod]*issuer{}
	}
	r.issuers[method] = i
	return i, nil
}

func (i *issuer) makeKey() error {
	encode := base64.RawURLEncoding.EncodeToString
	switch i.method {
	case jwt.SigningMethodRS256:
		key, err := rsa.GenerateKey(rand.Reader, rsaBits)
		if err != nil {
			return err
		}
		i.key = key
		i.publish(fmt.Sprintf(`"kty":"RSA","n":%q,"e":%q`, encode(key.N.Bytes()), encode(big.NewInt(int64(key.E)).Bytes())))
	case jwt.SigningMethodES256:
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return err
		}
		point, err := key.PublicKey.Bytes() // a byte for the format, then 32 each for x and y
		if err != nil {
			return err
		}
		i.key = key
		i.publish(fmt.Sprintf(`"kty":"EC","crv":"P-256","x":%q,"y":%q`, encode(point[1:33]), encode(point[33:])))
	default:
		secret := rand.Text() + rand.Text()
		i.key = []byte(secret)
		i.args = append(i.args, "--jwt-secret", secret)
	}
	return nil
}

// publish serves, on loopback, a key set whose one key has these JSON members.
func (i *issuer) publish(members string) {
	keySet := fmt.Sprintf(`{"keys":[{"kid":%q,"alg":%q,%s}]}`, tokenParty, i.method.Alg(), members)
	i.keySet = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, keySet)
	}))
	i.args = append(i.args, "--jwks-url", i.keySet.URL)
}

// sign makes sure that the first count users have tokens.
func (i *issuer) sign(ctx context.Context, count int) error {
	signed := len(i.tokens)
	if count <= signed {
		return nil
	}
	// Nothing is being timed, so the generator may take every core.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU()))
	tokens, expiry := make([]string, count-signed), jwt.NewNumericDate(time.Now().Add(7*24*time.Hour))
	err := inParallel(ctx, runtime.NumCPU(), len(tokens), func(_ context.Context, n int) (err error) {
		token := jwt.NewWithClaims(i.method, jwt.RegisteredClaims{
			Subject: i.users.ID(int64(signed + n)), Issuer: tokenParty, Audience: jwt.ClaimStrings{tokenParty}, ExpiresAt: expiry,
		})
		token.Header["kid"] = tokenParty
		tokens[n], err = token.SignedString(i.key)
		return err
	})
	if err == nil {
		i.tokens = append(i.tokens, tokens...)
	}
	return err
}

func (r *Rig) closeIssuers() {
	for _, i := range r.issuers {
		if i.keySet != nil {
			i.keySet.Close()
		}
	}
}
