// Package auth tells who a caller is, from the key or token that a request carries.
package auth

import (
	"context"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"coupond/issuance"
)

// Role is a kind of caller. Each may do all that the lower ones may.
type Role uint8

// The roles, lowest first.
const (
	Anonymous Role = iota
	User
	Backend
	Operator
)

// Caller is who sent a request.
type Caller struct {
	Role Role
	// Subject is the user that a token names. Only a [User] has one.
	Subject string
}

// Unauthenticated is the code with which a credential is refused.
const Unauthenticated issuance.Code = "UNAUTHENTICATED"

const unknownCredential = "the credential is not a key or a valid token"

var (
	// ErrNoCredential refuses a request that needs one bearer credential and lacks it.
	ErrNoCredential      = refuse("")
	errUnknownCredential = refuse(unknownCredential)
)

func refuse(detail string) error { return issuance.Refuse(Unauthenticated, detail) }

// Authenticator identifies callers. It is safe for concurrent use.
type Authenticator struct {
	keyless            bool
	adminKeys, apiKeys []string
	tokens             *tokens // nil if users cannot call
	jwks               *jwks   // nil without --jwks-url
}

// New returns an authenticator. With a JWKS URL it fetches the keys, or fails.
func New(ctx context.Context, cfg Config, log *slog.Logger) (*Authenticator, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	a := &Authenticator{keyless: cfg.Keyless(), adminKeys: cfg.AdminKeys, apiKeys: cfg.APIKeys}
	var err error
	switch {
	case cfg.JWKSURL != "":
		a.jwks, err = newJWKS(ctx, cfg.JWKSURL, log)
		if err != nil {
			return nil, fmt.Errorf("--jwks-url: %w", err)
		}
		a.tokens, err = newTokens(cfg, a.jwks)
	case len(cfg.JWTSecrets) > 0:
		a.tokens, err = newTokens(cfg, newSecrets(cfg))
	}
	return a, err
}

// Run keeps the keys of a JWKS URL fresh until ctx ends. Without a URL it returns at once.
func (a *Authenticator) Run(ctx context.Context) error {
	if a.jwks != nil {
		a.jwks.run(ctx)
	}
	return nil
}

// Keyless reports whether every caller is an operator.
func (a *Authenticator) Keyless() bool { return a.keyless }

// Identify returns the sender of a request with these headers, or an [issuance.Refusal].
func (a *Authenticator) Identify(header http.Header) (Caller, error) {
	if a.keyless {
		return Caller{Role: Operator}, nil
	}
	values := header["Authorization"]
	if len(values) == 0 {
		return Caller{Role: Anonymous}, nil
	}
	scheme, credential, _ := strings.Cut(values[0], " ")
	credential = strings.TrimLeft(credential, " ")
	switch {
	case len(values) > 1 || !strings.EqualFold(scheme, "Bearer"):
		return Caller{}, ErrNoCredential
	case hasKey(a.apiKeys, credential):
		return Caller{Role: Backend}, nil
	case hasKey(a.adminKeys, credential):
		return Caller{Role: Operator}, nil
	case a.tokens == nil:
		return Caller{}, errUnknownCredential
	}
	subject, err := a.tokens.user(credential)
	if err != nil {
		return Caller{}, err
	}
	return Caller{Role: User, Subject: subject}, nil
}

// hasKey takes a time that depends on the keys' lengths and not on their bytes.
func hasKey(keys []string, credential string) bool {
	found := 0
	for _, key := range keys {
		found |= subtle.ConstantTimeCompare([]byte(key), []byte(credential))
	}
	return found == 1
}
