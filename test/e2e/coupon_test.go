package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

const (
	// crowdSize is how many claims a crowd has in flight.
	crowdSize = 32
	// maxGrant is the most users in one issue-batch.
	maxGrant = 1000
	// noAnswer stands for the code of a claim whose connection failed.
	noAnswer = "no answer"
)

// coupon is a coupon under test, with every issuance that its claims were shown.
type coupon struct {
	client.Coupon
	t *testing.T
	d *deployment

	mu    sync.Mutex
	shown map[string]client.Issuance
	// newest is the user who was last shown an issuance.
	newest string
}

// tally counts answers by code.
type tally map[string]int

func (n *instance) create(policy client.Terms) *coupon {
	t := n.d.t
	t.Helper()
	policy.Name = cmp.Or(policy.Name, "Spring sale")
	return &coupon{Coupon: must(n.api.Create(t.Context(), policy))(t), t: t, d: n.d, shown: map[string]client.Issuance{}}
}

// stock creates a coupon that has nothing but a total.
func (n *instance) stock(total int64) *coupon {
	n.d.t.Helper()
	return n.create(client.Terms{TotalQuantity: total})
}

// users names the users from first to last.
func users(first, last int) (ids []string) {
	for i := first; i <= last; i++ {
		ids = append(ids, fmt.Sprint("user-", i))
	}
	return ids
}

func (c *coupon) path(rest string) string { return client.CouponPath(c.ID, rest) }

func (c *coupon) patch(n *instance, body string) reply {
	c.t.Helper()
	return n.call(http.MethodPatch, c.path(""), body)
}

// edit is a patch that has to succeed.
func (c *coupon) edit(n *instance, body string) client.Coupon {
	c.t.Helper()
	return decode[client.Coupon](c.t, c.patch(n, body))
}

func (c *coupon) note(user string, answer client.Answer) {
	if answer.Issuance == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	assert.Equal(c.t, user, answer.Issuance.UserID)
	if earlier, ok := c.shown[user]; ok {
		assert.Equal(c.t, earlier, *answer.Issuance, "a user was shown two issuances")
		assert.Equal(c.t, "ALREADY_ISSUED", answer.Code, "a user won twice")
	}
	c.shown[user] = *answer.Issuance
	c.newest = user
}

// newestWinner returns the holder who is least likely to have a row yet.
func (c *coupon) newestWinner() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newest
}

func (c *coupon) claimBy(api *client.Client, user string) client.Answer {
	answer, err := api.Claim(c.t.Context(), c.ID, user)
	if err != nil {
		return client.Answer{Code: noAnswer}
	}
	c.note(user, answer)
	return answer
}

func (c *coupon) claim(n *instance, user string) client.Answer { return c.claimBy(n.api, user) }

// win is a claim that has to win.
func (c *coupon) win(n *instance, user string) client.Issuance {
	c.t.Helper()
	answer := c.claim(n, user)
	require.Equal(c.t, client.Issued, answer.Code, "the claim of %s", user)
	return *answer.Issuance
}

// grant has all the users win through issue-batch.
func (c *coupon) grant(n *instance, ids []string) {
	c.t.Helper()
	for part := range slices.Chunk(ids, maxGrant) {
		for i, answer := range must(n.crowd.IssueBatch(c.t.Context(), c.ID, part))(c.t) {
			require.Equal(c.t, client.Issued, answer.Code, "the claim of %s", part[i])
			c.note(part[i], answer)
		}
	}
}

// together makes calls 0 to n-1, width at a time, and counts what they return.
func together(n, width int, call func(i int) string) tally {
	codes, next := make([]string, n), make(chan int)
	var callers sync.WaitGroup
	for range width {
		callers.Go(func() {
			for i := range next {
				codes[i] = call(i)
			}
		})
	}
	for i := range n {
		next <- i
	}
	close(next)
	callers.Wait()
	counts := tally{}
	for _, code := range codes {
		counts[code]++
	}
	return counts
}

// rush has each user claim once, spread over the instances.
func (c *coupon) rush(ids []string, on ...*instance) tally {
	return together(len(ids), crowdSize, func(i int) string { return c.claimBy(on[i%len(on)].crowd, ids[i]).Code })
}

// insist is a rush whose users ask again after a 503 or no answer, as the manual
// tells them to. It counts their last answers.
func (c *coupon) insist(ids []string, on ...*instance) tally {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	return together(len(ids), crowdSize, func(i int) string {
		for try := i; ctx.Err() == nil; try++ {
			answer := c.claimBy(on[try%len(on)].crowd, ids[i])
			if answer.Code != noAnswer && answer.Status != http.StatusServiceUnavailable {
				return answer.Code
			}
			time.Sleep(2 * pollEvery)
		}
		return "gave up"
	})
}

// interrupt runs a drop to its end with something done in the middle. That begins
// under load, after a quarter of the stock, and ends before the last quarter.
func (c *coupon) interrupt(midway func(), on ...*instance) {
	c.t.Helper()
	total := int(c.TotalQuantity)
	var crowd sync.WaitGroup
	c.t.Cleanup(crowd.Wait)
	crowd.Go(func() { c.insist(users(1, total*3/4), on...) })
	until(c.t, func() bool { return len(c.winners()) >= total/4 })
	midway()
	crowd.Wait()
	assert.Equal(c.t, 100, c.insist(users(total*3/4+1, total+100), on...)["SOLD_OUT"])
}

// row is what identifies an issuance in the store.
type row struct {
	Serial int64  `db:"serial"`
	UserID string `db:"user_id"`
}

// winners returns the shown issuances by serial.
func (c *coupon) winners() (rows []row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for shown := range maps.Values(c.shown) {
		rows = append(rows, row{shown.Serial, shown.UserID})
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.Serial, b.Serial) })
	return rows
}

func (c *coupon) rows(t require.TestingT) int {
	return c.d.number(t, "SELECT COUNT(*) FROM issuances WHERE coupon_id = ?", c.ID)
}

// requireKept waits for the writers, and checks that n issuances were shown, with
// serials 1 to n, and that the store has exactly those.
func (c *coupon) requireKept(n int) {
	t, d := c.t, c.d
	t.Helper()
	winners := c.winners()
	require.Equal(t, n, len(winners), "issuances shown") //nolint:testifylint // Len would print thousands.
	eventually(t, func(t *assert.CollectT) { assert.GreaterOrEqual(t, c.rows(t), n, "rows") })
	require.Equal(t, n, c.rows(t), "rows")

	var stored []row
	require.NoError(t, d.db.SelectContext(t.Context(), &stored, "SELECT serial, user_id FROM issuances WHERE coupon_id = ? ORDER BY serial", c.ID))
	for i, winner := range winners {
		require.Equal(t, winner, stored[i])
		require.EqualValues(t, i+1, winner.Serial)
	}
	require.Equal(t, n, d.number(t, "SELECT issued_quantity FROM coupons WHERE id = ?", c.ID), "issued_quantity")
	require.Zero(t, d.number(t, "SELECT COUNT(*) FROM dead_letters WHERE coupon_id = ?", c.ID), "dead letters")
	if d.redis != nil {
		eventually(t, func(t *assert.CollectT) { assert.Zero(t, d.ledgerEntries(t), "ledger entries") })
	}
}
