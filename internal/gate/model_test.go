package gate

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

// model is the gate written plainly, one claim at a time.
type model struct {
	holders map[string]issuance.Issuance
	ledger  []*issuance.Entry
}

func (m *model) claim(c *issuance.Coupon, user string, slots *int, now issuance.Instant) issuance.Outcome {
	if held, ok := m.holders[user]; ok {
		return issuance.Outcome{Code: issuance.AlreadyIssued, Issuance: held}
	}
	refusal, refused := map[issuance.State]issuance.Code{
		issuance.StateArchived: issuance.Ended, issuance.StateScheduled: issuance.NotStarted, issuance.StateEnded: issuance.Ended,
		issuance.StatePaused: issuance.Paused, issuance.StateSoldOut: issuance.SoldOut,
	}[issuance.CouponView{Coupon: c, Issued: int64(len(m.holders)), Now: now}.State()]
	if refused {
		return issuance.Outcome{Code: refusal}
	}
	if *slots == 0 {
		return issuance.Outcome{Code: issuance.QueueFull}
	}
	*slots--
	won := issuance.Issuance{CouponID: c.ID, UserID: user, Serial: int64(len(m.holders)) + 1, IssuedAt: now, ExpiresAt: c.ValidUntil}
	if byDays := issuance.At(now.Time().AddDate(0, 0, int(c.ValidityDays))); c.ValidityDays > 0 && !c.ValidUntil.Reached(byDays) {
		won.ExpiresAt = byDays
	}
	m.holders[user] = won
	return issuance.Outcome{Code: issuance.Issued, Issuance: won}
}

func TestTheGateAgreesWithAPlainModel(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		seen := map[issuance.Code]int{}
		for seed := range int64(20) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runModel(t, g, seed, seen) })
		}
		require.Len(t, seen, 7, "the seeds reach every answer: %v", seen)
	})
}

func runModel(t *testing.T, g *Gate, seed int64, seen map[issuance.Code]int) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	c := opened(t, g, seed+1, issuance.Terms{Total: 1 + random.Int64N(40)})
	m := &model{holders: map[string]issuance.Issuance{}}
	for range 60 {
		switch n := random.IntN(10); {
		case n < 6:
			m.checkCall(t, g, randomCall(random, c), seen)
		case n < 8 && len(m.ledger) > 0:
			i := random.IntN(len(m.ledger))
			require.NoError(t, g.Confirm(t.Context(), []*issuance.Entry{m.ledger[i], m.ledger[i]}))
			m.ledger = slices.Delete(m.ledger, i, i+1)
		default:
			c = m.edit(t, g, c, randomEdit(random, c))
		}
	}
	m.checkState(t, g, c)
}

// edit gives the gate new terms as the product does, and returns those then in force.
func (m *model) edit(t *testing.T, g *Gate, c, next *issuance.Coupon) *issuance.Coupon {
	if next.Total >= c.Total {
		require.NoError(t, g.ApplyTerms(t.Context(), next))
	} else {
		lock, holders, err := g.LockForChange(t.Context(), c)
		require.NoError(t, err)
		require.Equal(t, int64(len(m.holders)), holders)
		if next.Total < holders {
			next = c
		}
		require.NoError(t, lock.Unlock(t.Context(), next, 0))
	}
	require.NoError(t, g.ApplyTerms(t.Context(), c), "older terms are ignored")
	return next
}

func randomCall(random *rand.Rand, c *issuance.Coupon) issuance.Call {
	call := issuance.Call{Coupon: c, Slots: random.IntN(6)}
	for range 1 + random.IntN(8) {
		call.Users = append(call.Users, fmt.Sprintf([]string{"%d", "00%d", "Bob%d", "bob%d", "김 %%s %d"}[random.IntN(5)], random.IntN(12)))
	}
	return call
}

func randomEdit(random *rand.Rand, c *issuance.Coupon) *issuance.Coupon {
	const day = 24 * time.Hour
	sometimes := func(offsets ...time.Duration) issuance.Instant {
		if random.IntN(3) > 0 {
			return 0
		}
		return issuance.At(time.Now().Add(offsets[random.IntN(len(offsets))]))
	}
	next := *c
	next.Version++
	next.Terms = issuance.Terms{
		Total: 1 + random.Int64N(50), Paused: random.IntN(6) == 0, ValidityDays: issuance.Number(random.Int64N(3) * 7),
		StartsAt: sometimes(-day, day), EndsAt: sometimes(-day, day, day), ValidUntil: sometimes(-day, 10*day, 100_000*day),
	}
	next.Archived = c.Archived || random.IntN(40) == 0
	return &next
}

func (m *model) checkCall(t *testing.T, g *Gate, call issuance.Call, seen map[issuance.Code]int) {
	v, err := g.Decide(t.Context(), call)
	require.NoError(t, err)
	if v.Winners != nil {
		m.ledger = append(m.ledger, v.Winners)
	}
	require.False(t, v.NeedsRepair)
	require.Len(t, v.Outcomes, len(call.Users))
	for i, user := range call.Users {
		want := m.claim(call.Coupon, user, &call.Slots, v.Now)
		want.Pending = len(m.ledger) > 0 && want.Issuance.Serial >= m.ledger[0].FirstSerial
		if want.Code == issuance.NotStarted {
			want.OpensIn = call.Coupon.StartsAt.Sub(v.Now)
		}
		require.Equal(t, want, v.Outcomes[i])
		seen[want.Code]++
	}
}

func (m *model) checkState(t *testing.T, g *Gate, c *issuance.Coupon) {
	holders := map[string]issuance.Issuance{}
	for step, err := range g.Holders(t.Context(), c) {
		require.NoError(t, err)
		for _, h := range step {
			holders[h.UserID] = h.Issuance
		}
	}
	require.Equal(t, m.holders, holders)

	var backlog int64
	ledger := ledgerOf(t, g, c)
	require.Len(t, ledger, len(m.ledger))
	for i, e := range m.ledger {
		backlog += int64(e.Size())
		require.Equal(t, e, ledger[i])
	}
	backlogged, err := g.Backlogged(t.Context())
	require.NoError(t, err)
	require.Equal(t, backlog > 0, slices.Contains(backlogged, c.ID))
	m.checkPending(t, g, c)
	snapshot, err := g.Inspect(t.Context(), c)
	require.NoError(t, err)
	require.Equal(t, backlog, snapshot.Backlog)
}

// checkPending makes sure that the index has exactly the users of the ledger. Other
// coupons of the test share both the index and the users.
func (m *model) checkPending(t *testing.T, g *Gate, c *issuance.Coupon) {
	var want, got []string
	for _, e := range m.ledger {
		want = append(want, e.Users...)
	}
	users := slices.Collect(maps.Keys(m.holders))
	pending, err := g.PendingOf(t.Context(), users)
	require.NoError(t, err)
	for _, user := range users {
		if slices.Contains(pending.Coupons[user], c.ID) {
			got = append(got, user)
		}
	}
	require.ElementsMatch(t, want, got)
}
