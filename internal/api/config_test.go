package api_test

import (
	"math"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api"
	"coupond/internal/api/auth"
)

func TestABadConfigNamesItsFlagAndNoSecret(t *testing.T) {
	for _, c := range []struct {
		flag   string
		change func(*api.Config)
	}{
		{"--admin-key", func(c *api.Config) { *c = api.Config{} }},
		{"--admin-key", func(c *api.Config) { c.AdminKeys, c.LoopbackOnly = nil, true }},
		{"--admin-key", func(c *api.Config) { c.AdminKeys = append(c.AdminKeys, "hush") }},
		{"--admin-key", func(c *api.Config) { c.AdminKeys = []string{""} }},
		{"--api-key", func(c *api.Config) { c.APIKeys = []string{"hush-hush-hush-hush\n"} }},
		{"--api-key", func(c *api.Config) { c.APIKeys = c.AdminKeys }},
		{"--jwt-secret", func(c *api.Config) { c.JWTSecrets = []string{"hush"} }},
		{"--jwt-secret", func(c *api.Config) { c.JWTSecrets = nil }},
		{"--jwt-secret-alg", func(c *api.Config) { c.JWTSecretAlg = "none" }},
		{"--jwt-issuer", func(c *api.Config) { c.JWTIssuer = "" }},
		{"--jwt-audience", func(c *api.Config) { c.JWTAudiences = nil }},
		{"--jwt-audience", func(c *api.Config) { c.JWTAudiences = []string{""} }},
		{"--jwks-url must be an https://", func(c *api.Config) { c.JWTSecrets, c.JWKSURL = nil, "http://login.shop.example/keys?token=hush" }},
		{"--idle-timeout", func(c *api.Config) { c.IdleTimeout = new(time.Duration(0)) }},
		{"--jwks-url", func(c *api.Config) { c.JWKSURL = issuer }},
		{"--jwks-url", func(c *api.Config) { c.JWTSecrets, c.JWKSURL = nil, "keys?token=hush" }},
		{"--rate-limit", func(c *api.Config) { c.RateLimit = -1 }},
		{"--rate-limit", func(c *api.Config) { c.RateLimit = math.NaN() }},
		{"--cors-origins", func(c *api.Config) { c.CORSOrigins = []string{"https://shop.example/"} }},
		{"--cors-origins", func(c *api.Config) { c.CORSOrigins = []string{"shop.example"} }},
		{"--cors-origins", func(c *api.Config) {
			*c = api.Config{Config: auth.Config{LoopbackOnly: true}, CORSOrigins: []string{"*"}}
		}},
	} {
		cfg := keyed()
		c.change(&cfg)
		err := cfg.Check()
		require.ErrorContains(t, err, c.flag, "%+v", cfg)
		assert.NotRegexp(t, "hush|\n|"+adminKey+"|"+apiKey+"|"+secret, err.Error())
	}
}

func TestFlagsTakeSeveralKeysAndWholeSecrets(t *testing.T) {
	t.Setenv("COUPOND_API_KEY", "c,d")
	t.Setenv("COUPOND_JWT_SECRET", "with,comma")
	var cfg api.Config
	parser, err := kong.New(&cfg, kong.DefaultEnvars("COUPOND"))
	require.NoError(t, err)
	_, err = parser.Parse([]string{"--admin-key=a,b", "--admin-key=z", "--rate-limit=0.5"})
	require.NoError(t, err)
	assert.Equal(t, api.Config{RateLimit: 0.5, Config: auth.Config{
		AdminKeys: []string{"a", "b", "z"}, APIKeys: []string{"c", "d"},
		JWTSecrets: []string{"with,comma"}, JWTSecretAlg: "HS256",
	}}, cfg)
}
