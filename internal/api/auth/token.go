package auth

import (
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"coupond/issuance"
)

// issuerClockLead is how far the issuer's clock may be ahead, for nbf. A token that
// is seconds old must work; one that has expired gets no such grace.
const issuerClockLead = time.Minute

var (
	errExpired     = issuance.Refuse(Unauthenticated, "the token has expired")
	errNotYetValid = issuance.Refuse(Unauthenticated, "the token's nbf is in the future")
)

// signer tells whether a token was signed by the issuer.
type signer interface {
	verify(t *token) error
}

// tokens verifies users' JWTs. It reads them itself, because package jwt builds
// maps for each one and reads claims with encoding/json, which takes "SUB" for
// "sub" and turns different broken strings into the same user.
type tokens struct {
	issuer, audience string
	signer           signer
}

// token is a JWT in parts. It is pooled for the sake of its buffers.
type token struct {
	text                       []byte
	signed, payload, signature []byte // slices of text, the last two still encoded
	header                     tokenHeader
	headerText                 string // what header was read from
	claims                     tokenClaims
	decoded                    []byte
}

type tokenHeader struct {
	Alg  string   `json:"alg"`
	Kid  string   `json:"kid"`
	Crit []string `json:"crit"`
}

type tokenClaims struct {
	Sub string         `json:"sub"`
	Iss string         `json:"iss"`
	Aud jsontext.Value `json:"aud"`
	Exp float64        `json:"exp"`
	Nbf float64        `json:"nbf"`
}

var (
	tokenPool     = sync.Pool{New: func() any { return new(token) }}
	tokenEncoding = base64.RawURLEncoding.Strict()
)

// subject returns the user that a valid token names.
func (ts *tokens) subject(text string) (string, error) {
	t := tokenPool.Get().(*token)
	defer tokenPool.Put(t)
	if !t.split(text) {
		return "", errUnknownCredential
	}
	if err := ts.signer.verify(t); err != nil {
		return "", err
	}
	t.claims = tokenClaims{Aud: t.claims.Aud[:0]}
	if !t.decode(t.payload) || json.Unmarshal(t.decoded, &t.claims) != nil {
		return "", issuance.Refuse(Unauthenticated, "the token's claims must be valid JSON, with sub and iss as strings and exp as a number")
	}
	return t.claims.Sub, ts.check(&t.claims, time.Now())
}

func (ts *tokens) check(claims *tokenClaims, now time.Time) error {
	switch seconds := float64(now.UnixMilli()) / 1000; {
	case claims.Exp == 0:
		return issuance.Refuse(Unauthenticated, "the token has no exp")
	case claims.Exp <= seconds:
		return errExpired
	case claims.Nbf > seconds+issuerClockLead.Seconds():
		return errNotYetValid
	case claims.Iss != ts.issuer:
		return issuance.Refuse(Unauthenticated, "the token's iss is not this service's --jwt-issuer")
	case !names(claims.Aud, ts.audience):
		return issuance.Refuse(Unauthenticated, "the token's aud lacks this service's --jwt-audience")
	}
	if err := issuance.CheckID("the token's sub", claims.Sub); err != nil {
		return issuance.Refuse(Unauthenticated, err.(*issuance.Refusal).Detail)
	}
	return nil
}

// names reports whether aud, a string or a list of them, has the audience.
func names(aud jsontext.Value, audience string) bool {
	if aud.Kind() == '[' {
		var list []string
		return json.Unmarshal(aud, &list) == nil && slices.Contains(list, audience)
	}
	var one string
	return json.Unmarshal(aud, &one) == nil && one == audience
}

// split finds the token's parts and reads its header.
func (t *token) split(text string) bool {
	if strings.Count(text, ".") != 2 {
		return false
	}
	first, last := strings.IndexByte(text, '.'), strings.LastIndexByte(text, '.')
	t.text = append(t.text[:0], text...)
	t.signed, t.payload, t.signature = t.text[:last], t.text[first+1:last], t.text[last+1:]

	// An issuer's tokens share one header.
	if first > 0 && text[:first] == t.headerText {
		return true
	}
	t.header, t.headerText = tokenHeader{}, ""
	// No extension is understood, and RFC 7515 forbids ignoring a critical one.
	if !t.decode(t.text[:first]) || json.Unmarshal(t.decoded, &t.header) != nil || t.header.Crit != nil {
		return false
	}
	t.headerText = text[:first]
	return true
}

// decode leaves one part's bytes in t.decoded.
func (t *token) decode(part []byte) bool {
	var err error
	t.decoded, err = tokenEncoding.AppendDecode(t.decoded[:0], part)
	return err == nil
}
