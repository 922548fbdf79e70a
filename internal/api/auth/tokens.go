package auth

import (
	"crypto/sha256"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxCachedTokens bounds the memory spent on skipping signature checks.
const maxCachedTokens = 1 << 16

// verifier checks that the issuer signed a token: [secrets] or [jwks].
type verifier interface {
	verify(token string) (claims, error)
	// generation changes whenever a key is withdrawn.
	generation() int
}

// tokens tells which user a JWT names, and caches the valid ones.
type tokens struct {
	issuer    string
	audiences []string
	verifier  verifier
	cache     *lru.Cache[[sha256.Size]byte, validToken]
}

type validToken struct {
	user       string
	exp        unixSeconds
	generation int // of the keys that verified it
}

func newTokens(cfg Config, v verifier) (*tokens, error) {
	cache, err := lru.New[[sha256.Size]byte, validToken](maxCachedTokens)
	return &tokens{issuer: cfg.JWTIssuer, audiences: cfg.audiences(), verifier: v, cache: cache}, err
}

func (t *tokens) user(token string) (string, error) {
	digest := sha256.Sum256([]byte(token))
	// Read before verifying, so that a withdrawal in between also ends the new entry.
	generation := t.verifier.generation()
	cached, ok := t.cache.Get(digest)
	if ok && cached.generation == generation && cached.exp > secondsAt(time.Now()) {
		return cached.user, nil
	}

	claims, err := t.verifier.verify(token)
	if err != nil {
		return "", err
	}
	if err := claims.check(t.issuer, t.audiences, time.Now()); err != nil {
		return "", err
	}
	t.cache.Add(digest, validToken{user: claims.Sub, exp: claims.Exp, generation: generation})
	return claims.Sub, nil
}
