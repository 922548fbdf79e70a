package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"coupond/issuance"
)

const (
	// jwksRefreshEvery is how long a withdrawn key may go on being trusted.
	jwksRefreshEvery = time.Minute
	jwksFetchTimeout = 5 * time.Second
	maxJWKSBytes     = 1 << 20
	// jwksWait is how long a token with an unknown key waits for a fetch. With
	// [issuance.AnswerWithin] it stays inside a claim's three seconds.
	jwksWait = 500 * time.Millisecond
	// Anyone can make up a key ID, so the fetches that tokens cause are rationed.
	jwksAskEvery = 2 * time.Second
	jwksAskBurst = 3
	// maxVerifiedTokens bounds the memory spent on skipping signature checks.
	maxVerifiedTokens = 1 << 16
)

var (
	errUnknownKey  = issuance.Refuse(Unauthenticated, "no published key has the token's kid and alg")
	errKeysUnknown = issuance.Refuse(issuance.Unavailable, "the token's signing key could not be fetched")
)

// jwks verifies tokens against the keys that their issuer publishes.
type jwks struct {
	url    string
	log    *slog.Logger
	client *http.Client

	current atomic.Pointer[keySet]
	wanted  chan struct{}
	ration  *rate.Limiter
	// verified maps a token's hash to the key that signed it. Claims are checked
	// on every request, so an entry never outlasts exp.
	verified *lru.Cache[[sha256.Size]byte, *publicKey]
}

// keySet is the result of one fetch.
type keySet struct {
	keys []*publicKey
	// stale says that the fetch failed, and that the keys are from an earlier one.
	stale bool
	// awaited says that the next fetch has been asked for, and replaced that it has ended.
	awaited  atomic.Bool
	replaced chan struct{}
}

func newJWKS(ctx context.Context, address string, log *slog.Logger) (*jwks, error) {
	verified, err := lru.New[[sha256.Size]byte, *publicKey](maxVerifiedTokens)
	if err != nil {
		return nil, err
	}
	j := &jwks{
		url: address, log: log, client: &http.Client{Timeout: jwksFetchTimeout}, verified: verified,
		wanted: make(chan struct{}, 1), ration: rate.NewLimiter(rate.Every(jwksAskEvery), jwksAskBurst),
	}
	keys, err := j.fetch(ctx, nil)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, errors.New("the key set has no RSA, EC or Ed25519 key for signatures")
	}
	j.current.Store(&keySet{keys: keys, replaced: make(chan struct{})})
	return j, nil
}

// Run keeps the keys fresh until ctx ends. While the issuer is down, the last keys stay.
func (j *jwks) Run(ctx context.Context) {
	ticker := time.NewTicker(jwksRefreshEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-j.wanted:
		case <-ctx.Done():
			return
		}
		old := j.current.Load()
		keys, err := j.fetch(ctx, old.keys)
		if err != nil {
			keys = old.keys
			j.log.Warn("cannot refresh the keys of --jwks-url", "error", err)
		}
		j.current.Store(&keySet{keys: keys, stale: err != nil, replaced: make(chan struct{})})
		close(old.replaced)
	}
}

func (j *jwks) fetch(ctx context.Context, known []*publicKey) ([]*publicKey, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, j.url, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Close = true
	response, err := j.client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered with status %d", response.StatusCode)
	}
	document, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxJWKSBytes))
	if err != nil {
		return nil, fmt.Errorf("reading a key set of at most %d bytes: %w", maxJWKSBytes, err)
	}
	return parseKeys(document, known)
}

// withoutURL drops the address from an error, since its query may hold a secret.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

func (j *jwks) verify(t *token) error {
	set, digest := j.current.Load(), sha256.Sum256(t.text)
	if key, ok := j.verified.Get(digest); ok && slices.Contains(set.keys, key) {
		return nil
	}
	if !t.decode(t.signature) {
		return errUnknownCredential
	}
	key, err := set.signerOf(t)
	// Without a kid, a bad signature is the only sign of a new key.
	if errors.Is(err, errUnknownKey) || (err != nil && t.header.Kid == "") {
		if set = j.after(set); set == nil {
			return errKeysUnknown
		}
		key, err = set.signerOf(t)
	}
	if err == nil {
		j.verified.Add(digest, key)
	}
	return err
}

// after returns the newest keys that can be had soon, or nil if the issuer is not answering.
func (j *jwks) after(set *keySet) *keySet {
	if !set.awaited.Load() && j.ration.Allow() && set.awaited.CompareAndSwap(false, true) {
		select {
		case j.wanted <- struct{}{}:
		default:
		}
	}
	if set.awaited.Load() {
		select {
		case <-set.replaced:
		case <-time.After(jwksWait):
			return nil
		}
	}
	if set = j.current.Load(); set.stale {
		return nil
	}
	return set
}

// signerOf returns the key that signed t, whose signature has been decoded.
func (s *keySet) signerOf(t *token) (*publicKey, error) {
	err := errUnknownKey
	for _, key := range s.keys {
		if key.method.Alg() != t.header.Alg || (t.header.Kid != "" && t.header.Kid != key.id) {
			continue
		}
		if key.method.Verify(string(t.signed), t.decoded, key.key) == nil {
			return key, nil
		}
		err = errUnknownCredential
	}
	return nil, err
}
