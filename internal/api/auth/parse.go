package auth

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"

	"coupond/issuance"
)

var (
	errUnknownKey = refuse("no published key has the token's kid and alg")
	errBadClaims  = refuse("the token's claims must be valid JSON, with sub and iss as strings and exp as a number")
	// errNoKeyFits is a wrong signature on a token without a kid. It may mean a new key.
	errNoKeyFits = refuse(unknownCredential)
)

var parser = jwt.NewParser(jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())

// keyFinder returns the keys that may have signed a token with this header.
type keyFinder func(alg, kid string) []jwt.VerificationKey

// parse checks a token's form and signature, and returns its claims unchecked.
func parse(token string, find keyFinder) (claims, error) {
	var body payload
	parsed, err := parser.ParseWithClaims(token, &body, find.keyfunc)
	if err == nil {
		return body.claims, nil
	}
	if refusal, ok := errors.AsType[*issuance.Refusal](err); ok {
		return claims{}, refusal
	}
	if errors.Is(err, jwt.ErrTokenUnverifiable) {
		return claims{}, errUnknownKey
	}
	if errors.Is(err, jwt.ErrTokenSignatureInvalid) {
		if kid, _ := kidOf(parsed); kid == "" {
			return claims{}, errNoKeyFits
		}
	}
	return claims{}, errUnknownCredential
}

// keyfunc is a [jwt.Keyfunc].
func (find keyFinder) keyfunc(token *jwt.Token) (any, error) {
	kid, ok := kidOf(token)
	// No extension is understood, and RFC 7515 forbids ignoring a critical one.
	if !ok || token.Header["crit"] != nil {
		return nil, errUnknownCredential
	}
	return jwt.VerificationKeySet{Keys: find(token.Method.Alg(), kid)}, nil
}

// kidOf returns "" for a token without a kid, and false if its kid is not a string.
func kidOf(token *jwt.Token) (string, bool) {
	value := token.Header["kid"]
	kid, ok := value.(string)
	return kid, ok || value == nil
}

// payload makes package jwt read claims with json v2. Its own choice, encoding/json,
// takes "SUB" for "sub" and turns different broken strings into the same user.
type payload struct {
	jwt.Claims // nil: only the validator calls its methods, and that is off
	claims     claims
}

func (p *payload) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.claims) != nil {
		return errBadClaims
	}
	return nil
}
