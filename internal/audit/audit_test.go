package audit

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// stored is how many rows a rig starts with, which is more than one page.
const stored = 5100

// rig is a coupon with rows, and a serial before the last that nobody has.
type rig struct {
	Auditor
	t      *testing.T
	db     *sqlx.DB
	coupon *issuance.Coupon
}

// onBoth runs a test on Redis and MySQL, and on the embedded servers.
func onBoth(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("servers", func(t *testing.T) {
		redis, err := redisconn.Connect(testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true}).URL(), nil)
		require.NoError(t, err)
		database := testbed.DatabaseFor(t)
		s, err := store.OpenMySQL(t.Context(), database.DSN(), nil, store.Migrate)
		require.NoError(t, err)
		test(t, newRig(t, redis, s, database.DB))
	})
	t.Run("embedded", func(t *testing.T) {
		folder := t.TempDir()
		s, err := store.OpenFolder(t.Context(), folder, store.Migrate)
		require.NoError(t, err)
		db := sqlx.MustOpen("sqlite", filepath.Join(folder, "coupond.db"))
		defer db.Close()
		test(t, newRig(t, redisconn.Embed(), s, db))
	})
}

func newRig(t *testing.T, redis *redisconn.Client, s *store.Store, db *sqlx.DB) *rig {
	t.Cleanup(redis.Close)
	t.Cleanup(s.Close)
	g := gate.New(gate.Config{Redis: redis, Deployment: s.Deployment, Durability: redisconn.Memory, Log: slog.New(slog.DiscardHandler)})
	c, _, err := s.Create(t.Context(), issuance.Terms{Name: "test", Total: 2 * stored, Access: issuance.AccessUser})
	require.NoError(t, err)
	c, err = s.RaiseEpoch(t.Context(), c.ID, 0)
	require.NoError(t, err)
	r := &rig{Auditor: Auditor{Gate: g, Store: s}, t: t, db: db, coupon: c.Coupon}

	var serials []int64
	for serial := int64(1); serial < stored; serial++ {
		serials = append(serials, serial)
	}
	lock, err := g.Lock(t.Context(), r.coupon)
	require.NoError(t, err)
	require.NoError(t, lock.Load(t.Context(), r.write(append(serials, stored+1)...)))
	require.NoError(t, lock.Open(t.Context(), r.coupon, gate.Opening{Count: stored, Serial: stored + 1, HoldersVersion: c.HoldersVersion}))
	return r
}

// write gives each serial a row, of a user who is named after it.
func (r *rig) write(serials ...int64) (rows []issuance.Holding) {
	var entries []*issuance.Entry
	for _, serial := range serials {
		one := issuance.Issuance{CouponID: r.coupon.ID, UserID: fmt.Sprint("user-", serial), Serial: serial, IssuedAt: 1_799_110_800_407}
		rows, entries = append(rows, issuance.Holding{Issuance: one}), append(entries, issuance.EntryOf(one, r.coupon.UID, r.coupon.Epoch))
	}
	_, err := r.Store.Write(r.t.Context(), entries)
	require.NoError(r.t, err)
	return rows
}

// win leaves users' wins in the ledger.
func (r *rig) win(users ...string) *issuance.Entry {
	verdict, err := r.Gate.Decide(r.t.Context(), issuance.Call{Coupon: r.coupon, Users: users, Slots: len(users)})
	require.NoError(r.t, err)
	require.NotNil(r.t, verdict.Winners)
	return verdict.Winners
}

func (r *rig) audit() Report {
	report, err := r.Audit(r.t.Context(), r.coupon.ID)
	require.NoError(r.t, err)
	return report
}

func (r *rig) problems() string { return strings.Join(r.audit().Problems, "\n") }

func TestOnlyTheLedgersWinsWithoutARowArePending(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		_, err := r.Store.Write(t.Context(), []*issuance.Entry{r.win("ann", "bob")})
		require.NoError(t, err)
		r.win("cat", "dan", "eve")
		report := r.audit()
		assert.Empty(t, report.Problems)
		assert.Equal(t, []int64{stored + 5, stored + 2, 3}, []int64{report.Holders, report.Rows, report.Pending})
	})
}

func TestEachDifferenceIsNamed(t *testing.T) {
	for statement, finding := range map[string]string{
		"DELETE FROM issuances WHERE serial = 7":                            `lost: serial 7 of user "user-7"`,
		"UPDATE issuances SET user_id = 'USER-7' WHERE serial = 7":          `the gate does not know serial 7 of user "USER-7"`,
		"UPDATE issuances SET expires_at = issued_at WHERE serial = 5050":   `user "user-5050" holds serial 5050`,
		"UPDATE issuances SET status = 'revoked' WHERE serial = 7":          `user "user-7" is revoked in only one`,
		"UPDATE issuances SET expires_at = issued_at WHERE user_id = 'ann'": `user "ann" holds serial`,
		"UPDATE issuances SET user_id = 'ANN' WHERE user_id = 'ann'":        `is user "ann"'s in the ledger, and user "ANN"'s in the store`,
	} {
		onBoth(t, func(t *testing.T, r *rig) {
			_, err := r.Store.Write(t.Context(), []*issuance.Entry{r.win("ann")})
			require.NoError(t, err)
			r.db.MustExec(statement)
			assert.Contains(t, r.problems(), finding, statement)
		})
	}
}

func TestAWinThatLeftTheLedgerWithoutARowIsLost(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		require.NoError(t, r.Gate.Confirm(t.Context(), []*issuance.Entry{r.win("ann")}))
		r.win("bob")
		report := r.audit()
		assert.Equal(t, []string{`lost: serial 5102 of user "ann" is in neither the ledger nor the store`}, report.Problems)
		assert.EqualValues(t, 1, report.Pending)
	})
}

func TestAHolderWhoIsAddedMeanwhileDoesNotHideALostOne(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.db.MustExec("DELETE FROM issuances WHERE serial = 7")
		r.Progress = func(int64, int64) {
			r.Progress = nil
			lock, _, err := r.Gate.LockForChange(t.Context(), r.coupon)
			require.NoError(t, err)
			require.NoError(t, lock.Amend(t.Context(), r.write(stored)))
			require.NoError(t, lock.Unlock(t.Context(), r.coupon, 2))
		}
		assert.Contains(t, r.problems(), "lost: serial 7")
	})
}
