package auth

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"slices"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

const minRSABits = 2048

// publicKey is a published key with the one algorithm that it may be used with.
type publicKey struct {
	id, alg string
	key     crypto.PublicKey
	source  string // the JWK as published
}

type publicKeys []*publicKey

// find is a [keyFinder]. A token without a kid is tried against every key of its algorithm.
func (keys publicKeys) find(alg, kid string) []jwt.VerificationKey {
	var found []jwt.VerificationKey
	for _, key := range keys {
		if key.alg == alg && (kid == "" || kid == key.id) {
			found = append(found, key.key)
		}
	}
	return found
}

func (keys publicKeys) containAll(others publicKeys) bool {
	for _, other := range others {
		if !slices.ContainsFunc(keys, func(key *publicKey) bool { return key.source == other.source }) {
			return false
		}
	}
	return true
}

// parseKeys returns the signing keys of a JWK set, and skips the rest.
func parseKeys(document []byte) (publicKeys, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(document, &set) != nil || set.Keys == nil {
		return nil, errors.New(`the answer is not a key set, {"keys": […]}; for OpenID Connect give the jwks_uri`)
	}
	var keys publicKeys
	for _, source := range set.Keys {
		if key := parseKey(source); key != nil {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// parseKey returns nil for a key that is broken, weak or not for signatures.
func parseKey(source []byte) *publicKey {
	var fields jwkset.JWKMarshal
	if json.Unmarshal(source, &fields) != nil || (fields.USE != "" && fields.USE != jwkset.UseSig) {
		return nil
	}
	// Trust comes from the URL. Certificates beside the key add none, and the
	// library would drop a key over a flaw in them.
	bare := jwkset.JWKMarshal{KTY: fields.KTY, CRV: fields.CRV, X: fields.X, Y: fields.Y, N: fields.N, E: fields.E}
	parsed, err := jwkset.NewJWKFromMarshal(bare, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
	if err != nil {
		return nil
	}
	algs := algorithmsOf(parsed.Key())
	if len(algs) == 0 {
		return nil
	}
	alg := cmp.Or(fields.ALG.String(), algs[0])
	if !slices.Contains(algs, alg) {
		return nil
	}
	return &publicKey{id: fields.KID, alg: alg, key: parsed.Key(), source: string(source)}
}

// algorithmsOf lists what a key may declare, with the default first. No HMAC is
// among them: anyone could sign with a published secret.
func algorithmsOf(key crypto.PublicKey) []string {
	switch key := key.(type) {
	case *rsa.PublicKey:
		if key.N.BitLen() >= minRSABits {
			return []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}
		}
	case *ecdsa.PublicKey:
		return map[string][]string{"P-256": {"ES256"}, "P-384": {"ES384"}, "P-521": {"ES512"}}[key.Params().Name]
	case ed25519.PublicKey:
		return []string{"EdDSA"}
	}
	return nil
}
