package kafka

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

const (
	deployment = "5f2c9a71d03be846"
	pinned     = `{"version":1,"deployment":"5f2c9a71d03be846","coupon_id":7,"coupon_uid":"9b1e44c07a5d3f28",` +
		`"epoch":2,"first_serial":41,"issued_at":"2027-01-05T01:00:00.407Z","expires_at":null,"user_ids":["u-1","김민준"]}`
	// longestReason keeps a stranger's message from filling the reason of its dead letter.
	longestReason = 1000
)

func TestTheFormatIsPinnedAndDocumented(t *testing.T) {
	e := &issuance.Entry{
		CouponID: 7, CouponUID: "9b1e44c07a5d3f28", Epoch: 2, FirstSerial: 41,
		IssuedAt: 1_799_110_800_407, Users: []string{"u-1", "김민준"},
	}
	assert.Equal(t, pinned, string(Encode(deployment, e))) //nolint:testifylint // The bytes are pinned, not only their meaning.
	decoded, err := Decode(deployment, []byte(pinned))
	require.NoError(t, err)
	assert.Equal(t, e, decoded)

	manual, err := os.ReadFile("../../docs/kafka.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(manual), "```json")
	example, _, _ = strings.Cut(example, "```")
	assert.JSONEq(t, pinned, example)
}

func TestEveryFieldOfAnEntryTravels(t *testing.T) {
	e := entry(3, issuance.MaxBatch)
	e.ExpiresAt = e.IssuedAt + 1
	decoded, err := Decode(deployment, Encode(deployment, e))
	require.NoError(t, err)
	assert.Equal(t, e, decoded)
}

func TestTheLargestEntryFitsAStockBroker(t *testing.T) {
	e := entry(0, issuance.MaxBatch)
	for i := range e.Users {
		e.Users[i] = strings.Repeat("<", issuance.MaxIDBytes)
	}
	assert.Less(t, len(Encode(deployment, e)), 400_000)
}

// with returns the pinned message with one field set: of two alike, the last counts.
func with(field string) string { return strings.TrimSuffix(pinned, "}") + "," + field + "}" }

func TestUnknownFieldsAndAnyTimeOffsetAreRead(t *testing.T) {
	e, err := Decode(deployment, []byte(with(`"note":[1],"issued_at":"2027-01-05T10:00:00.407+09:00"`)))
	require.NoError(t, err)
	assert.EqualValues(t, 1_799_110_800_407, e.IssuedAt)
}

// poison maps a message to a word of the reason for refusing it.
var poison = map[string]string{
	"":                               "JSON",
	"[]":                             "JSON",
	pinned + "x":                     "JSON",
	strings.Repeat("[", 100_000):     "JSON",
	"null":                           "version 0",
	with(`"version":2`):              "version 2",
	with(`"version":2,"user_ids":5`): "version 2",
	with(`"deployment":"` + strings.Repeat("한", 5000) + `"`): "deployment",
	with(`"coupon_id":0`):                                                     "coupon_id",
	with(`"coupon_id":` + strings.Repeat("9", 5000)):                          "JSON",
	with(`"coupon_uid":"9b1e44c07a5d3f2"`):                                    "coupon_uid",
	with(`"coupon_uid":"9b1e44c07a5d3f28\n"`):                                 "coupon_uid",
	with(`"coupon_uid":"9b1e44c07a5d3f2g"`):                                   "coupon_uid",
	with(`"epoch":-1`):                                                        "epoch",
	with(`"first_serial":0`):                                                  "first_serial",
	with(`"first_serial":9007199254740991`):                                   "first_serial",
	with(`"first_serial":9223372036854775807`):                                "first_serial",
	with(`"issued_at":null`):                                                  "issued_at",
	with(`"issued_at":"2027-01-05"`):                                          "offset",
	with(`"expires_at":"9999-12-31T23:59:59-09:00"`):                          "years",
	with(`"user_ids":[]`):                                                     "user_ids",
	with(`"user_ids":[""]`):                                                   "user_ids",
	with(`"user_ids":["a\u0000"]`):                                            "user_ids",
	with(`"user_ids":["a","b","a"]`):                                          "twice",
	with(`"user_ids":["a` + "\xff" + `"]`):                                    "UTF-8",
	with(`"user_ids":["` + strings.Repeat("a", issuance.MaxIDBytes+1) + `"]`): "user_ids",
	string(Encode(deployment, entry(0, issuance.MaxBatch+1))):                 "user_ids",
}

func TestDecodeRefusesWhatTheStoreCouldNotTake(t *testing.T) {
	for payload, reason := range poison {
		_, err := Decode(deployment, []byte(payload))
		assert.ErrorContains(t, err, reason, "%.300s", payload)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(pinned))
	for payload := range poison {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		e, err := Decode(deployment, payload)
		if err != nil {
			reason := err.Error()
			require.Less(t, len(reason), longestReason)
			require.True(t, utf8.ValidString(reason))
			require.NotContains(t, reason, "\n")
			return
		}
		require.Positive(t, e.FirstSerial)
		require.GreaterOrEqual(t, e.LastSerial(), e.FirstSerial)
		again, err := Decode(deployment, Encode(deployment, e))
		require.NoError(t, err)
		require.Equal(t, e, again)
	})
}
