package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

const minKeyLength = 16

// Config says which credentials are accepted.
type Config struct {
	AdminKeys    []string `name:"admin-key" placeholder:"KEY" help:"Key of operators, at least 16 characters. Repeat it, or separate keys with commas, to rotate."`
	APIKeys      []string `name:"api-key" placeholder:"KEY" help:"Key of backends, at least 16 characters. Repeat it, or separate keys with commas, to rotate."`
	JWTSecrets   []string `name:"jwt-secret" sep:"none" placeholder:"SECRET" help:"Shared secret that signs users' tokens. Repeat it to rotate."`
	JWTSecretAlg string   `name:"jwt-secret-alg" default:"HS256" help:"The one algorithm that --jwt-secret signs with: HS256, HS384 or HS512."`
	JWKSURL      string   `name:"jwks-url" placeholder:"URL" help:"Where the public keys that sign users' tokens are published."`
	JWTIssuer    string   `name:"jwt-issuer" placeholder:"ISS" help:"The iss that users' tokens must have."`
	JWTAudiences []string `name:"jwt-audience" sep:"none" placeholder:"AUD" help:"The aud that users' tokens must have. Repeat it to accept any of several."`

	// LoopbackOnly says that only this machine can connect. If no credential is
	// configured either, every caller is an operator.
	LoopbackOnly bool `kong:"-"`
}

// Keyless reports whether every caller is an operator.
func (c Config) Keyless() bool {
	return c.LoopbackOnly && len(c.AdminKeys) == 0 && len(c.APIKeys) == 0 && !c.takesTokens()
}

func (c Config) takesTokens() bool { return len(c.JWTSecrets) > 0 || c.JWKSURL != "" }

// audiences leaves out the empty one, which an empty variable gives.
func (c Config) audiences() []string {
	return slices.DeleteFunc(slices.Clone(c.JWTAudiences), func(audience string) bool { return audience == "" })
}

func (c Config) secretAlg() string { return cmp.Or(c.JWTSecretAlg, "HS256") }

// Check returns the first thing wrong with c, in one line that holds no secret.
func (c Config) Check() error {
	if err := c.checkKeys(); err != nil {
		return err
	}
	return c.checkTokens()
}

func (c Config) checkKeys() error {
	switch {
	case len(c.AdminKeys) == 0 && c.LoopbackOnly && !c.Keyless():
		return errors.New("--admin-key is required once any other credential is set; make one with: openssl rand -hex 24")
	case len(c.AdminKeys) == 0 && !c.LoopbackOnly:
		return errors.New("--admin-key is required, except in embedded mode on a loopback address; make one with: openssl rand -hex 24")
	case slices.ContainsFunc(c.AdminKeys, invalidKey):
		return invalidKeyError("--admin-key")
	case slices.ContainsFunc(c.APIKeys, invalidKey):
		return invalidKeyError("--api-key")
	case slices.ContainsFunc(c.APIKeys, func(key string) bool { return slices.Contains(c.AdminKeys, key) }):
		return errors.New("--api-key must differ from --admin-key, or every backend would be an operator")
	}
	return nil
}

func invalidKey(key string) bool {
	return len(key) < minKeyLength || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' })
}

func invalidKeyError(flag string) error {
	return fmt.Errorf("%s must have at least %d characters, all printable ASCII and none a space", flag, minKeyLength)
}

func (c Config) checkTokens() error {
	switch {
	case !c.takesTokens() && (c.JWTIssuer != "" || len(c.audiences()) > 0):
		return errors.New("--jwt-issuer and --jwt-audience need --jwt-secret or --jwks-url")
	case !c.takesTokens():
		return nil
	case len(c.JWTSecrets) > 0 && c.JWKSURL != "":
		return errors.New("give --jwt-secret or --jwks-url, not both")
	case c.JWTIssuer == "":
		return errors.New("--jwt-issuer is required with --jwt-secret or --jwks-url")
	case len(c.audiences()) == 0:
		return errors.New("--jwt-audience is required with --jwt-secret or --jwks-url")
	case slices.ContainsFunc(c.JWTSecrets, func(secret string) bool { return len(secret) < minKeyLength }):
		return fmt.Errorf("--jwt-secret must have at least %d characters", minKeyLength)
	case !slices.Contains([]string{"HS256", "HS384", "HS512"}, c.secretAlg()):
		return errors.New("--jwt-secret-alg must be HS256, HS384 or HS512")
	case c.JWKSURL == "":
		return nil
	}
	u, err := url.Parse(c.JWKSURL)
	if err != nil || !safeForKeys(u) {
		return errors.New("--jwks-url must be " + keyAddressRule)
	}
	return nil
}
