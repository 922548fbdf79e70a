package auth_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

func TestACredentialDecidesTheRole(t *testing.T) {
	cfg := keyed()
	cfg.AdminKeys = append(cfg.AdminKeys, adminKey+"-next")
	s := start(t, cfg)
	for _, c := range []struct {
		authorization []string
		want          auth.Caller
	}{
		{nil, auth.Caller{Role: auth.Anonymous}},
		{[]string{"Bearer " + tokenOf(t, "bob")}, auth.Caller{Role: auth.User, Subject: "bob"}},
		{[]string{"bearer  " + apiKey}, auth.Caller{Role: auth.Backend}},
		{[]string{"Bearer " + adminKey}, auth.Caller{Role: auth.Operator}},
		{[]string{"Bearer " + adminKey + "-next"}, auth.Caller{Role: auth.Operator}},
	} {
		who, err := s.Identify(http.Header{"Authorization": c.authorization})
		assert.NoError(t, err)
		assert.Equal(t, c.want, who)
	}
}

func TestABadCredentialIsRefusedAndNotQuoted(t *testing.T) {
	withoutTokens := auth.Config{AdminKeys: []string{adminKey}}
	for _, s := range []*rig{start(t, keyed()), start(t, withoutTokens)} {
		for _, authorization := range [][]string{
			{""}, {"Bearer"}, {adminKey}, {"Basic " + adminKey}, {"Bearer " + adminKey + "x"}, {"Bearer " + secret},
			{"Bearer " + adminKey, "Bearer " + adminKey},
		} {
			_, err := s.Identify(http.Header{"Authorization": authorization})
			assert.Equal(t, auth.Unauthenticated, issuance.CodeOf(err), authorization)
			assert.NotRegexp(t, adminKey+"|"+secret, err)
		}
	}
}
