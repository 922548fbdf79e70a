package api

import (
	"net/http"
	"time"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

const userHeader = "X-User-Id"

var errNoSuchCoupon = issuance.Refuse(issuance.CouponNotFound, "")

// caller adds the API's rules to an identity: whom it acts for, and what it sees.
type caller struct {
	auth.Caller
	// arrived is when its request did, before the credential was checked.
	arrived time.Time
}

// credentialFor names what a caller lacks who is below the role.
func credentialFor(role auth.Role) string {
	if role == auth.Operator {
		return "the admin key"
	}
	return "an API key or the admin key"
}

// user returns whom the request is about.
func (who caller) user(r *http.Request) (string, error) {
	return who.checkedUser(r, issuance.CheckID)
}

// claimant returns whom a claim is for.
func (who caller) claimant(r *http.Request) (string, error) {
	return who.checkedUser(r, issuance.CheckNewID)
}

func (who caller) checkedUser(r *http.Request, check func(field, id string) error) (string, error) {
	if who.Role == auth.User {
		return who.Subject, check("the token's sub", who.Subject)
	}
	switch values := r.Header[userHeader]; len(values) {
	case 0:
		return "", issuance.Invalid(userHeader, "is required: this header names the user")
	case 1:
		return values[0], check(userHeader, values[0])
	}
	return "", issuance.Invalid(userHeader, "must be given once")
}

// sees reports whether the coupon's access lets the caller know of it.
func (who caller) sees(c *issuance.Coupon) bool {
	switch who.Role {
	case auth.Anonymous:
		return c.Access == issuance.AccessPublic
	case auth.User:
		return c.Access != issuance.AccessBackend
	default:
		return true
	}
}

// noSuchCoupon answers alike for hidden and unknown coupons, so that a hidden one
// cannot be discovered.
func (who caller) noSuchCoupon() error {
	if who.Role == auth.Anonymous {
		return auth.ErrNoCredential
	}
	return errNoSuchCoupon
}
