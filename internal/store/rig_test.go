package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"coupond/issuance"
	"coupond/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func closing(t *testing.T) func(*Store, error) *Store {
	return func(s *Store, err error) *Store {
		require.NoError(t, err)
		t.Cleanup(s.Close)
		return s
	}
}

// onBoth runs a test on MySQL, through a DSN that asks for the wrong things, and on SQLite.
func onBoth(t *testing.T, test func(*testing.T, *Store)) {
	t.Run("mysql", func(t *testing.T) {
		dsn := testbed.DatabaseFor(t).DSN() + "?clientFoundRows=true&charset=latin1&loc=Asia%2FSeoul&autocommit=0"
		test(t, closing(t)(OpenMySQL(t.Context(), dsn, nil, Migrate)))
	})
	t.Run("sqlite", func(t *testing.T) {
		test(t, closing(t)(OpenFolder(t.Context(), t.TempDir()+"/쿠폰 data?#%", Migrate)))
	})
}

// loaded returns a coupon whose gate was loaded in epoch 1.
func loaded(t *testing.T, s *Store, total int64) Coupon {
	c, _, err := s.Create(t.Context(), issuance.Terms{Name: "test", Total: total, Access: issuance.AccessUser})
	require.NoError(t, err)
	return recovered(t, s, c)
}

func recovered(t *testing.T, s *Store, c Coupon) Coupon {
	c, err := s.RaiseEpoch(t.Context(), c.ID, 0)
	require.NoError(t, err)
	c, err = s.MarkLoaded(t.Context(), c.ID, c.Epoch, "home")
	require.NoError(t, err)
	return c
}

func entry(c Coupon, first int64, users ...string) *issuance.Entry {
	return &issuance.Entry{
		CouponID: c.ID, CouponUID: c.UID, Epoch: c.Epoch, FirstSerial: first, Users: users,
		IssuedAt: 1_799_110_800_407, ExpiresAt: 253_402_300_799_999,
	}
}

func write(t *testing.T, s *Store, entries ...*issuance.Entry) Written {
	written, err := s.Write(t.Context(), entries)
	require.NoError(t, err)
	return written
}

// rows returns a coupon's users by serial, having checked its counter.
func rows(t *testing.T, s *Store, c Coupon) map[int64]string {
	users := map[int64]string{}
	for chunk, err := range s.AllHoldings(t.Context(), c.ID) {
		require.NoError(t, err)
		for _, h := range chunk {
			users[h.Serial] = h.UserID
		}
	}
	require.Equal(t, int64(len(users)), reread(t, s, c).Issued)
	return users
}

func reread(t *testing.T, s *Store, c Coupon) Coupon {
	c, err := s.Coupon(t.Context(), c.ID)
	require.NoError(t, err)
	return c
}
