package api

import (
	"context"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"strings"

	"coupond/issuance"
)

const userHeader = "X-User-Id"

// role is a kind of caller. Each may do all that the lower ones may.
type role uint8

const (
	roleAnonymous role = iota
	roleUser
	roleBackend
	roleOperator
)

func (r role) credential() string {
	if r == roleOperator {
		return "the admin key"
	}
	return "an API key or the admin key"
}

var (
	errNoCredential      = issuance.Refuse(unauthenticated, "")
	errUnknownCredential = issuance.Refuse(unauthenticated, "the credential is not a key or a valid token")
	errNoSuchCoupon      = issuance.Refuse(issuance.CouponNotFound, "")
)

type caller struct {
	role role
	// subject is the user that a token names.
	subject string
}

// user returns whom the request is about.
func (who caller) user(r *http.Request) (string, error) {
	if who.role == roleUser {
		return who.subject, nil
	}
	switch values := r.Header[userHeader]; len(values) {
	case 0:
		return "", issuance.Invalid(userHeader, "is required: this header names the user")
	case 1:
		return values[0], issuance.CheckID(userHeader, values[0])
	}
	return "", issuance.Invalid(userHeader, "must be given once")
}

func (who caller) sees(c *issuance.Coupon) bool {
	switch who.role {
	case roleAnonymous:
		return c.Access == issuance.AccessPublic
	case roleUser:
		return c.Access != issuance.AccessBackend
	default:
		return true
	}
}

// noSuchCoupon is the one answer for both hidden and unknown coupons.
func (who caller) noSuchCoupon() error {
	if who.role == roleAnonymous {
		return errNoCredential
	}
	return errNoSuchCoupon
}

// callers tells who sent a request.
type callers struct {
	keyless            bool
	adminKeys, apiKeys keyring
	tokens             *tokens // nil if users cannot call
}

func newCallers(ctx context.Context, cfg Config, log *slog.Logger) (*callers, error) {
	c := &callers{keyless: cfg.NeedsNoKey(), adminKeys: cfg.AdminKeys, apiKeys: cfg.APIKeys}
	if !cfg.takesTokens() {
		return c, nil
	}
	var err error
	c.tokens, err = newTokens(ctx, cfg, log)
	return c, err
}

func (c *callers) identify(r *http.Request) (caller, error) {
	if c.keyless {
		return caller{role: roleOperator}, nil
	}
	values := r.Header["Authorization"]
	if len(values) == 0 {
		return caller{role: roleAnonymous}, nil
	}
	scheme, credential, _ := strings.Cut(values[0], " ")
	credential = strings.TrimLeft(credential, " ")
	switch {
	case len(values) > 1 || !strings.EqualFold(scheme, "Bearer"):
		return caller{}, errNoCredential
	case c.apiKeys.has(credential):
		return caller{role: roleBackend}, nil
	case c.adminKeys.has(credential):
		return caller{role: roleOperator}, nil
	case c.tokens == nil:
		return caller{}, errUnknownCredential
	}
	subject, err := c.tokens.subject(credential)
	if err != nil {
		return caller{}, err
	}
	return caller{role: roleUser, subject: subject}, nil
}

type keyring []string

// has takes a time that depends on the keys' lengths and not on their bytes.
func (k keyring) has(credential string) bool {
	found := 0
	for _, key := range k {
		found |= subtle.ConstantTimeCompare([]byte(key), []byte(credential))
	}
	return found == 1
}
