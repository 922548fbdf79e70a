package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

const tokenSecret = "a-secret-for-the-tokens-of-these-tests"

var takingTokens = []string{"--jwt-secret", tokenSecret, "--jwt-issuer", "login", "--jwt-audience", "coupons"}

// asUser returns the instance as the holder of a token sees it.
func (n *instance) asUser(user string) *instance {
	n.d.t.Helper()
	claims := jwt.RegisteredClaims{
		Subject: user, Issuer: "login", Audience: jwt.ClaimStrings{"coupons"}, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour)),
	}
	return n.as(must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(tokenSecret)))(n.d.t))
}

func TestUserActsOnlyAsTheirToken(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c, ann := a.stock(10), b.asUser("ann")
		c.win(a, "bob")
		assert.Empty(t, must(ann.api.Wallet(t.Context(), "bob", client.Cursor{}))(t).Items)
		assert.Equal(t, "NOT_ISSUED", codeOf(ann.api.Holding(t.Context(), c.ID, "bob")))

		c.note("ann", must(ann.api.Claim(t.Context(), c.ID, "bob"))(t))
		wallet := must(ann.api.Wallet(t.Context(), "bob", client.Cursor{}))(t).Items
		require.Len(t, wallet, 1)
		assert.Equal(t, "ann", wallet[0].UserID)

		for _, action := range []string{"redeem", "release", "revoke"} {
			assert.Equal(t, "FORBIDDEN", c.act(ann, action, "ann", "A"))
		}
		assert.Equal(t, "FORBIDDEN", codeOf(ann.api.IssueBatch(t.Context(), c.ID, users(1, 2))))
		assert.Equal(t, "FORBIDDEN", codeOf(ann.api.AllIssuances(t.Context(), c.ID)))
		c.requireKept(2)
	}, takingTokens...)
}

func TestBackendCouponDoesNotExistForUsers(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.create(client.Terms{Key: "apology", TotalQuantity: 10, Access: "backend"})
		ann, backend := b.asUser("ann"), b.as(testbed.APIKey)
		c.win(backend, "ann")

		for _, route := range [][3]string{{http.MethodGet, "/coupons/", ""}, {http.MethodPost, "/coupons/", "/issue"}, {http.MethodGet, "/wallet/", ""}} {
			missing := ann.call(route[0], route[1]+"999"+route[2], "")
			require.Equal(t, "COUPON_NOT_FOUND", missing.code())
			for _, ref := range []string{"1", "apology"} {
				assert.Equal(t, missing.body, ann.call(route[0], route[1]+ref+route[2], "").body)
			}
		}
		assert.Empty(t, must(ann.api.Wallet(t.Context(), "", client.Cursor{}))(t).Items)
		assert.Len(t, must(backend.api.Wallet(t.Context(), "ann", client.Cursor{}))(t).Items, 1)
	}, takingTokens...)
}

func TestChangeOfAccessHoldsOnEveryInstanceAtOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c, ann := a.stock(10), b.asUser("ann")
		c.win(ann, "ann")
		for _, step := range []struct {
			access, claim, anonymousRead string
			inWallet                     int
		}{
			{"backend", "COUPON_NOT_FOUND", "UNAUTHENTICATED", 0},
			{"public", "ALREADY_ISSUED", "", 1},
			{"user", "ALREADY_ISSUED", "UNAUTHENTICATED", 1},
		} {
			c.edit(a, `{"access": "`+step.access+`"}`)
			assert.Equal(t, step.claim, c.claim(ann, "ann").Code, step.access)
			assert.Equal(t, step.anonymousRead, b.as("").call(http.MethodGet, c.path(""), "").code(), step.access)
			assert.Len(t, must(ann.api.Wallet(t.Context(), "", client.Cursor{}))(t).Items, step.inWallet, step.access)
			assert.Equal(t, "UNAUTHENTICATED", c.claim(b.as(""), "stranger").Code, step.access)
		}
	}, takingTokens...)
}
