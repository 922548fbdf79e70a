package store

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
	"coupond/test/testbed"
)

// story is what a test can see of a coupon's transitions, without IDs and times.
func story(t *testing.T, s *Store, c Coupon) (lines []string) {
	events, err := s.History(t.Context(), c.ID, "", issuance.Cursor{Limit: 1000})
	require.NoError(t, err)
	for _, e := range events.Items {
		lines = append(lines, fmt.Sprintln(e.Action, e.UserID, e.OrderID))
	}
	rows, err := s.Holdings(t.Context(), c.ID, issuance.Cursor{Limit: 1000})
	require.NoError(t, err)
	for _, h := range rows.Items {
		lines = append(lines, fmt.Sprintln(h.Serial, h.UserID, h.IssuedAt, h.ExpiresAt, h.Status, h.OrderID, h.RedeemedAt != 0))
	}
	return lines
}

func TestTransitionsInOneTransactionEndAsTheyWouldOneByOne(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		users, codes := []string{"ann", "Ann", "밥", "stranger"}, map[issuance.Code]int{}
		for seed := range uint64(5) {
			random := rand.New(rand.NewPCG(seed, 0))
			together, oneByOne := loaded(t, s, 10), loaded(t, s, 10)
			write(t, s, entry(together, 1, users[:3]...), entry(oneByOne, 1, users[:3]...))
			for range 4 {
				asked := make([]issuance.Event, 1+random.IntN(12))
				for i := range asked {
					asked[i] = issuance.Event{
						CouponID: together.ID, UserID: issuance.Text(users[random.IntN(4)]), OrderID: issuance.Text(fmt.Sprint("o'", random.IntN(4))),
						Action: []issuance.Action{issuance.ActionRedeem, issuance.ActionRedeem, issuance.ActionRelease}[random.IntN(3)],
					}
				}
				results, err := s.transitionTogether(t.Context(), struct{}{}, asked)
				require.NoError(t, err)
				for i, one := range asked {
					one.CouponID = oneByOne.ID
					want, err := s.transition(t.Context(), one)
					require.Equal(t, issuance.CodeOf(err), issuance.CodeOf(results[i].refusal), "seed %d: %+v", seed, one)
					require.Equal(t, want.OrderID, results[i].OrderID)
					codes[issuance.CodeOf(err)]++
				}
			}
			assert.Equal(t, story(t, s, oneByOne), story(t, s, together), "seed %d", seed)
		}
		assert.Len(t, codes, 4, "the seeds reach every answer: %v", codes)
	})
}

func TestOneOrderRedeemsEachIssuanceWhenInstancesRace(t *testing.T) {
	t.Parallel()
	dsn := testbed.DatabaseFor(t).DSN()
	instances := []*Store{closing(t)(OpenMySQL(t.Context(), dsn, nil, Migrate)), closing(t)(OpenMySQL(t.Context(), dsn, nil, Migrate))}
	c := loaded(t, instances[0], 100)
	holders := entry(c, 1)
	for n := range c.Total {
		holders.Add(fmt.Sprint("user-", n))
	}
	write(t, instances[0], holders)

	redeemed := make([]atomic.Int64, c.Total)
	var orders sync.WaitGroup
	for n, user := range holders.Users {
		for order := range 4 {
			orders.Go(func() {
				_, err := instances[order%2].Redeem(t.Context(), c.ID, user, fmt.Sprint(order))
				if err == nil {
					redeemed[n].Add(1)
				} else {
					assert.Equal(t, issuance.AlreadyRedeemed, issuance.CodeOf(err), "%v", err)
				}
			})
		}
	}
	orders.Wait()
	for n := range redeemed {
		assert.Equal(t, int64(1), redeemed[n].Load(), holders.Users[n])
	}
}

func TestALockedRowIsWaitedForAndHoldsUpNoOtherInItsTransaction(t *testing.T) {
	t.Parallel()
	database := testbed.DatabaseFor(t)
	s := closing(t)(OpenMySQL(t.Context(), database.DSN(), nil, Migrate))
	c := loaded(t, s, 10)
	write(t, s, entry(c, 1, "free", "locked"))
	report := database.DB.MustBegin()
	defer func() { _ = report.Rollback() }()
	report.MustExec("SELECT serial FROM issuances WHERE coupon_id = ? AND serial = 2 FOR UPDATE", c.ID)

	var asked []issuance.Event
	for _, user := range []issuance.Text{"locked", "free", "stranger"} {
		asked = append(asked, issuance.Event{CouponID: c.ID, Action: issuance.ActionRedeem, UserID: user, OrderID: "A"})
	}
	results, err := s.transitionTogether(t.Context(), struct{}{}, asked)
	require.NoError(t, err)
	assert.ErrorIs(t, results[0].refusal, errRowLocked)
	assert.Equal(t, issuance.StatusRedeemed, results[1].Status)
	assert.ErrorIs(t, results[2].refusal, ErrNotIssued)
}
