package auth

import (
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"coupond/issuance"
)

// issuerClockLead is how far the issuer's clock may be ahead, for nbf. A token that
// is seconds old must work; one that has expired gets no such grace.
const issuerClockLead = time.Minute

// claims is what coupond reads of a token's payload.
type claims struct {
	Sub string      `json:"sub"`
	Iss string      `json:"iss"`
	Aud audiences   `json:"aud"`
	Exp unixSeconds `json:"exp"`
	Nbf unixSeconds `json:"nbf"`
}

type unixSeconds float64

func secondsAt(t time.Time) unixSeconds { return unixSeconds(t.UnixMilli()) / 1000 }

// audiences is written as one string or as a list of them.
type audiences []string

func (a *audiences) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '[' {
		return json.UnmarshalDecode(in, (*[]string)(a))
	}
	*a = make(audiences, 1)
	return json.UnmarshalDecode(in, &(*a)[0])
}

// check stands in for package jwt's validator, whose one leeway covers exp as well as nbf.
func (c claims) check(issuer string, accepted []string, now time.Time) error {
	switch {
	case c.Exp == 0:
		return refuse("the token has no exp")
	case c.Exp <= secondsAt(now):
		return refuse("the token has expired")
	case c.Nbf > secondsAt(now.Add(issuerClockLead)):
		return refuse("the token's nbf is in the future")
	case c.Iss != issuer:
		return refuse("the token's iss is not this service's --jwt-issuer")
	case !slices.ContainsFunc(c.Aud, func(aud string) bool { return slices.Contains(accepted, aud) }):
		return refuse("the token's aud lacks this service's --jwt-audience")
	}
	err := issuance.CheckID("the token's sub", c.Sub)
	if invalid, ok := errors.AsType[*issuance.Refusal](err); ok {
		return refuse(invalid.Detail)
	}
	return err
}
