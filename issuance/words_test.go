package issuance

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInstantsRoundTripThroughJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		want := At(time.Date(1971+random.IntN(8028), 1, 1, 0, 0, random.IntN(30_000_000), random.IntN(1000)*1e6, time.UTC))
		data, err := json.Marshal(want)
		require.NoError(t, err)
		var plain time.Time
		var got Instant
		require.NoError(t, json.Unmarshal(data, &plain))
		require.NoError(t, json.Unmarshal(data, &got))
		require.Equal(t, want, got)
		require.True(t, plain.Equal(want.Time()))
	}
}

func TestATimeNeedsAnOffsetAndMayHaveAny(t *testing.T) {
	seoul, err := ParseInstant("2027-01-05T10:00:00+09:00")
	require.NoError(t, err)
	assert.Equal(t, "2027-01-05T01:00:00Z", seoul.String())
	for _, text := range []string{"2027-03-01", "2027-03-01T00:00:00"} {
		_, err := ParseInstant(text)
		assert.ErrorContains(t, err, "2027-03-01T00:00:00+09:00")
	}
	_, err = ParseInstant("1970-01-01T00:00:00Z")
	assert.Error(t, err, "it would read as none")
}

func TestCheckID(t *testing.T) {
	for _, id := range []string{"7", "007", "김 민준", "=1+1", strings.Repeat("x", MaxIDBytes)} {
		assert.NoError(t, CheckID("user", id), id)
	}
	for _, id := range []string{"", " a", "a\u3000", "a\nb", "a\x00", "a\u0085b", "\xff", strings.Repeat("가", 43)} {
		assert.Equal(t, InvalidRequest, CodeOf(CheckID("user", id)), "%q", id)
	}
}

func TestTermsNameTheFieldThatIsWrong(t *testing.T) {
	for field, spoil := range map[string]func(*Terms){
		"name":           func(t *Terms) { t.Name = "" },
		"total_quantity": func(t *Terms) { t.Total = MaxTotal + 1 },
		"key":            func(t *Terms) { t.Key = "2027" },
		"access":         func(t *Terms) { t.Access = "all" },
		"ends_at":        func(t *Terms) { t.EndsAt = t.StartsAt },
		"valid_until":    func(t *Terms) { t.ValidUntil = t.StartsAt },
		"validity_days":  func(t *Terms) { t.ValidityDays = -1 },
		"metadata":       func(t *Terms) { t.Metadata = "[]" },
	} {
		terms := Terms{Name: "새해", Key: "새해-2027", Total: MaxTotal, Access: AccessUser, StartsAt: 1000, Metadata: "{}"}
		require.NoError(t, terms.Check())
		spoil(&terms)
		assert.ErrorContains(t, terms.Check(), ": "+field+" ")
	}
}

func TestTermsAreTheSameWhateverTheOrderOfTheirMetadata(t *testing.T) {
	with := func(metadata Object) Terms { return Terms{Name: "a", Metadata: metadata} }
	assert.True(t, with(`{"a":1,"b":{"c":2,"d":3}}`).Same(with(`{"b": {"d":3,"c":2}, "a": 1}`)))
	assert.True(t, with(``).Same(with(`{}`)))
	assert.False(t, with(`{"a":9007199254740993}`).Same(with(`{"a":9007199254740992}`)))
}

func TestTransitions(t *testing.T) {
	const now = 500
	holding := func(status Status, order Text, expires Instant) Holding {
		return Holding{Issuance: Issuance{ExpiresAt: expires}, Status: status, OrderID: order}
	}
	result := func(h Holding, err error) string {
		if err != nil {
			return string(CodeOf(err))
		}
		return string(h.AsOf(now).Status) + string(h.OrderID)
	}
	for _, row := range []struct {
		from                    Holding
		redeem, release, revoke string
	}{
		{holding(StatusIssued, "", now+1), "redeemedA", "issued", "revoked"},
		{holding(StatusRedeemed, "A", 0), "redeemedA", "issued", "ALREADY_REDEEMED"},
		{holding(StatusRedeemed, "A", now), "redeemedA", "expired", "ALREADY_REDEEMED"},
		{holding(StatusRedeemed, "B", 0), "ALREADY_REDEEMED", "redeemedB", "ALREADY_REDEEMED"},
		{holding(StatusIssued, "", now), "EXPIRED", "expired", "revoked"},
		{holding(StatusRevoked, "", 0), "REVOKED", "revoked", "revoked"},
	} {
		assert.Equal(t, row.redeem, result(row.from.Redeem("A", false, now)), "%+v", row.from)
		assert.Equal(t, row.release, result(row.from.Release("A"), nil), "%+v", row.from)
		assert.Equal(t, row.revoke, result(row.from.Revoke()), "%+v", row.from)
		assert.Equal(t, "ORDER_RELEASED", result(row.from.Redeem("A", true, now)), "%+v", row.from)
	}
}
