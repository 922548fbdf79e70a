package auth

import (
	"errors"

	"github.com/golang-jwt/jwt/v5"
)

// secrets verifies tokens that are signed with a shared secret.
type secrets struct {
	alg  string
	keys []jwt.VerificationKey
}

func newSecrets(cfg Config) *secrets {
	s := &secrets{alg: cfg.secretAlg()}
	for _, secret := range cfg.JWTSecrets {
		s.keys = append(s.keys, []byte(secret))
	}
	return s
}

func (s *secrets) verify(token string) (claims, error) {
	found, err := parse(token, s.find)
	if errors.Is(err, errUnknownKey) {
		return claims{}, refuse("the token's alg must be " + s.alg)
	}
	return found, err
}

func (s *secrets) find(alg, _ string) []jwt.VerificationKey {
	if alg != s.alg {
		return nil
	}
	return s.keys
}

// generation never changes, since only a restart withdraws a secret.
func (s *secrets) generation() int { return 0 }
