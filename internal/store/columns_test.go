package store

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestEveryFieldOfARowHasItsColumn(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		for table, row := range map[string]reflect.Type{
			"coupons": reflect.TypeFor[Coupon](), "issuances": reflect.TypeFor[issuance.Holding](),
			"history": reflect.TypeFor[issuance.Event](), "dead_letters": reflect.TypeFor[deadLetterRow](),
		} {
			for _, field := range reflect.VisibleFields(row) {
				if field.Anonymous {
					continue
				}
				column := field.Tag.Get("db")
				require.NotEmpty(t, column, "%v.%s needs a db tag", row, field.Name)
				_, err := s.reads.ExecContext(t.Context(), "SELECT "+column+" FROM "+table)
				assert.NoError(t, err, "%v.%s needs a migration", row, field.Name)
			}
		}
	})
}

func TestWhatIsAbsentIsStoredAsNULL(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		c := loaded(t, s, 1)
		write(t, s, entry(c, 1, "bob"))
		_, err := s.Release(t.Context(), c.ID, "bob", "o-1")
		require.NoError(t, err)
		_, err = s.ParkMessage(t.Context(), "topic/0/7", []byte("?"), "unreadable")
		require.NoError(t, err)

		for table, absent := range map[string][]string{
			"coupons":                         {"coupon_key", "starts_at", "ends_at", "validity_days", "valid_until", "metadata"},
			"issuances":                       {"order_id", "redeemed_at"},
			"history WHERE action = 'create'": {"user_id", "order_id", "reason", "changes"},
			"dead_letters":                    {"coupon_id", "coupon_uid", "epoch", "serial", "user_id", "issued_at", "expires_at"},
		} {
			for _, column := range absent {
				var isNull bool
				require.NoError(t, s.reads.GetContext(t.Context(), &isNull, "SELECT "+column+" IS NULL FROM "+table))
				assert.True(t, isNull, "%s of %s", column, table)
			}
		}
	})
}
