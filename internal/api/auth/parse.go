package auth

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/golang-jwt/jwt/v5"
)

var (
	errUnknownKey = refuse("no published key has the token's kid and alg")
	errBadClaims  = refuse("the token's claims must be valid JSON, with sub and iss as strings and exp as a number")
	// errNoKeyFits is a wrong signature on a token without a kid. It may mean a new key.
	errNoKeyFits = refuse(unknownCredential)
)

var (
	parser = jwt.NewParser(jwt.WithStrictDecoding())
	// headerOptions accept what package jwt does. Nothing of a header is trusted.
	headerOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

// header is what coupond reads of a token's header.
type header struct {
	Alg  string          `json:"alg"`
	Kid  string          `json:"kid"`
	Crit *jsontext.Value `json:"crit"`
}

// keyFinder returns the keys that may have signed a token with this header.
type keyFinder func(alg, kid string) []jwt.VerificationKey

// parse checks a token's form and signature, and returns its claims unchecked.
//
// Package jwt decodes the parts and verifies the signature, but json v2 reads the JSON.
// Its own choice, encoding/json, costs more than an HMAC, takes "SUB" for "sub" and
// turns different broken strings into the same user.
func parse(token string, find keyFinder) (claims, error) {
	encodedHeader, rest, _ := strings.Cut(token, ".")
	encodedPayload, encodedSignature, hasThreeParts := strings.Cut(rest, ".")
	headerJSON, headerErr := parser.DecodeSegment(encodedHeader)
	payloadJSON, payloadErr := parser.DecodeSegment(encodedPayload)
	signature, signatureErr := parser.DecodeSegment(encodedSignature) // which fails on a fourth part
	if !hasThreeParts || errors.Join(headerErr, payloadErr, signatureErr) != nil {
		return claims{}, errUnknownCredential
	}
	var h header
	// No extension is understood, and RFC 7515 forbids ignoring a critical one.
	if json.Unmarshal(headerJSON, &h, headerOptions) != nil || h.Crit != nil {
		return claims{}, errUnknownCredential
	}
	signed := token[:strings.LastIndexByte(token, '.')]
	if err := h.checkSignature(signed, signature, find); err != nil {
		return claims{}, err
	}
	var found claims
	if json.Unmarshal(payloadJSON, &found) != nil {
		return claims{}, errBadClaims
	}
	return found, nil
}

func (h header) checkSignature(signed string, signature []byte, find keyFinder) error {
	method, keys := jwt.GetSigningMethod(h.Alg), find(h.Alg, h.Kid)
	switch {
	case method == nil || len(keys) == 0:
		return errUnknownKey
	case slices.ContainsFunc(keys, func(key jwt.VerificationKey) bool { return method.Verify(signed, signature, key) == nil }):
		return nil
	case h.Kid == "":
		return errNoKeyFits
	}
	return errUnknownCredential
}
