package auth

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"sync"

	"coupond/issuance"
)

var secretHashes = map[string]func() hash.Hash{"HS256": sha256.New, "HS384": sha512.New384, "HS512": sha512.New}

func (c Config) secretAlg() string { return cmp.Or(c.JWTSecretAlg, "HS256") }

// secrets verifies tokens that are signed with a shared secret.
type secrets struct {
	alg      string
	wrongAlg error
	// pool holds *macs, since keying an HMAC costs as much as using it.
	pool sync.Pool
}

type macs struct {
	each []hash.Hash
	sum  [sha512.Size]byte
}

func newSecrets(cfg Config) *secrets {
	s := &secrets{alg: cfg.secretAlg()}
	s.wrongAlg = issuance.Refuse(Unauthenticated, "the token's alg must be "+s.alg)
	s.pool.New = func() any {
		m := new(macs)
		for _, secret := range cfg.JWTSecrets {
			m.each = append(m.each, hmac.New(secretHashes[s.alg], []byte(secret)))
		}
		return m
	}
	return s
}

func (s *secrets) verify(t *token) error {
	if t.header.Alg != s.alg {
		return s.wrongAlg
	}
	if !t.decode(t.signature) {
		return errUnknownCredential
	}
	m := s.pool.Get().(*macs)
	defer s.pool.Put(m)
	for _, mac := range m.each {
		mac.Reset()
		mac.Write(t.signed)
		if hmac.Equal(mac.Sum(m.sum[:0]), t.decoded) {
			return nil
		}
	}
	return errUnknownCredential
}
