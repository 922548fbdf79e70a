package auth

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	// refreshEvery is how long a withdrawn key may go on being trusted.
	refreshEvery = time.Minute
	// Anyone can make up a key ID, so the refreshes that tokens cause are limited.
	earlyRefreshEvery = 2 * time.Second
	earlyRefreshBurst = 3
)

var errIssuerDown = issuance.Refuse(issuance.Unavailable, "the token's signing key could not be fetched")

// jwks verifies tokens against the keys that their issuer publishes.
//
// It does not use the HTTP storage of jwkset and keyfunc. That takes any JSON object
// for an empty key set, rejects a whole set over one bad key, and cannot tell an
// unknown key from an issuer that is down.
type jwks struct {
	url string
	log *slog.Logger

	current        atomic.Pointer[snapshot]
	wake           chan struct{}
	earlyRefreshes *rate.Limiter
}

// snapshot is the keys between one refresh and the next.
type snapshot struct {
	keys       publicKeys
	generation int
	// stale says that the refresh failed, so the keys are from an earlier one.
	stale bool
	// refreshing says that a token has asked for the next refresh.
	refreshing atomic.Bool
	// replaced is closed when the next refresh has ended.
	replaced chan struct{}
}

func newJWKS(ctx context.Context, url string, log *slog.Logger) (*jwks, error) {
	keys, err := fetchKeys(ctx, url)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, errors.New("the key set has no RSA, EC or Ed25519 key for signatures")
	}
	j := &jwks{
		url: url, log: pace.Throttle(log), wake: make(chan struct{}, 1),
		earlyRefreshes: rate.NewLimiter(rate.Every(earlyRefreshEvery), earlyRefreshBurst),
	}
	j.current.Store(&snapshot{keys: keys, replaced: make(chan struct{})})
	return j, nil
}

// run keeps the keys fresh until ctx ends.
func (j *jwks) run(ctx context.Context) {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-j.wake:
		case <-ctx.Done():
			return
		}
		j.refresh(ctx)
	}
}

// refresh replaces the snapshot. While the issuer is down, the last keys stay.
func (j *jwks) refresh(ctx context.Context) {
	old := j.current.Load()
	keys, err := fetchKeys(ctx, j.url)
	if err != nil {
		j.log.Warn("cannot refresh the keys of --jwks-url", "error", err)
		keys = old.keys
	}
	next := &snapshot{keys: keys, generation: old.generation, stale: err != nil, replaced: make(chan struct{})}
	if !keys.containAll(old.keys) {
		next.generation++
	}
	j.current.Store(next)
	close(old.replaced)
}

func (j *jwks) generation() int { return j.current.Load().generation }

func (j *jwks) verify(token string) (claims, error) {
	tried := j.current.Load()
	found, err := parse(token, tried.keys.find)
	if !errors.Is(err, errUnknownKey) && !errors.Is(err, errNoKeyFits) {
		return found, err
	}
	newest, err := j.refreshEarly(tried)
	if err != nil {
		return claims{}, err
	}
	return parse(token, newest.find)
}

// refreshEarly returns the newest keys that can be had within [issuance.KeyWait].
// Requests that arrive together share one refresh.
func (j *jwks) refreshEarly(tried *snapshot) (publicKeys, error) {
	if !tried.refreshing.Load() && j.earlyRefreshes.Allow() {
		j.askForRefresh(tried)
	}
	if tried.refreshing.Load() {
		select {
		case <-tried.replaced:
		case <-time.After(issuance.KeyWait):
			return nil, errIssuerDown
		}
	}
	newest := j.current.Load()
	if newest.stale {
		return nil, errIssuerDown
	}
	return newest.keys, nil
}

func (j *jwks) askForRefresh(tried *snapshot) {
	alreadyAsked := tried.refreshing.Swap(true)
	if alreadyAsked {
		return
	}
	select {
	case j.wake <- struct{}{}:
	default:
	}
}
