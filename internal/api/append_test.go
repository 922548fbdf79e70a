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

func TestAWalletAgreesWithTheStructTags(t *testing.T) {
	type tagged struct {
		issuance.Holding
		Key      issuance.Text   `json:"key"`
		Name     string          `json:"name"`
		Metadata issuance.Object `json:"metadata"`
	}
	items := []issuance.WalletItem{{Coupon: &issuance.Coupon{}}, {
		Holding: issuance.Holding{
			Issuance: issuance.Issuance{CouponID: 7, UserID: `"김\`, Serial: 3, IssuedAt: 1_800_000_000_407, ExpiresAt: 1_900_000_000_000},
			Status:   issuance.StatusRedeemed, OrderID: `<"A">`, RedeemedAt: 1_800_000_001_000,
		},
		Coupon: &issuance.Coupon{Terms: issuance.Terms{Key: `k"`, Name: "새해\n\xff", Metadata: `{"b":1.50,"a":"\u00e9"}`}},
	}}
	for n := range len(items) + 1 {
		page := issuance.Page[issuance.WalletItem]{Items: items[:n], Next: int64(n)}
		want := pageAnswer[tagged]{NextCursor: issuance.Text(formatCursor(page.Next))}
		for _, item := range page.Items {
			want.Items = append(want.Items, tagged{item.Holding, item.Coupon.Key, item.Coupon.Name, item.Coupon.Metadata})
		}
		byTags, err := encode(want)
		require.NoError(t, err)
		assert.Equal(t, string(byTags), string(appendWallet(nil, page))+"\n")
	}
}
