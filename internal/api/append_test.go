package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestAClaimsAnswerAgreesWithTheStructTags(t *testing.T) {
	for _, won := range []issuance.Issuance{{}, {CouponID: 7, UserID: `"김\`, Serial: 3, IssuedAt: 1_800_000_000_407, ExpiresAt: 1_900_000_000_000}} {
		byTags, err := encode(won)
		require.NoError(t, err)
		assert.JSONEq(t, string(byTags), string(appendIssuance(nil, "", &won)))
	}
}
