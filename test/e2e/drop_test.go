package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

func bigDrop(t *testing.T, n *instance) {
	t.Helper()
	c := n.stock(5000)
	assert.Equal(t, tally{"ISSUED": 5000, "SOLD_OUT": 15_000}, c.rush(users(1, 20_000), n))
	c.requireKept(5000)
	assertNothingSwept(t, n)
	require.Contains(t, n.Log(), `"level":"INFO"`, "the checks below rely on this form")
	assert.NotContains(t, n.Log(), "user-", "claims are not logged")
	assert.NotContains(t, n.Log(), `"level":"ERROR"`)
}

// The big drops are not parallel, since each takes all the cores there are.
func TestDropOf5000For20000Users(t *testing.T) {
	for _, queue := range []string{"channel", "pool"} {
		t.Run(queue, func(t *testing.T) { bigDrop(t, deploy(t).serve("--queue", queue)) })
	}
}

func TestKafkaDropOf5000For20000Users(t *testing.T) {
	bigDrop(t, deploy(t).serve(viaKafka(sharedBroker(t).Addr)...))
}

func TestWinnerWhoAsksAfterSellOutIsShownTheSameIssuance(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(1)
		won := c.win(a, "early")
		assert.Equal(t, client.Answer{Status: http.StatusConflict, Code: "SOLD_OUT"}, c.claim(b, "late"))
		assert.Equal(t, client.Answer{Status: http.StatusConflict, Code: "ALREADY_ISSUED", Issuance: &won}, c.claim(b, "early"))
		c.requireKept(1)

		view := must(b.api.Get(t.Context(), c.ID))(t)
		assert.Equal(t, "sold_out", view.State)
		assert.EqualValues(t, 1, view.IssuedQuantity)
		assert.Zero(t, view.RemainingQuantity)
	})
}

func TestUserWhoClicksManyTimesWinsOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(10)
		codes := together(100, crowdSize, func(i int) string {
			answer, err := []*instance{a, b}[i%2].api.Claim(t.Context(), c.ID, "eager")
			if err != nil || answer.Issuance == nil {
				return fmt.Sprint(answer.Code, err)
			}
			return fmt.Sprint(answer.Code, " ", answer.Issuance.Serial)
		})
		assert.Equal(t, tally{"ISSUED 1": 1, "ALREADY_ISSUED 1": 99}, codes)
		assert.Equal(t, "ALREADY_ISSUED", c.claim(a, "eager").Code)
		c.requireKept(1)
	})
}

func TestCouponIsClaimableOnAnotherInstanceOnceItIsCreated(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	for id := int64(1); id <= 20; id++ {
		// Asking early must not make the instance remember the coupon as unknown.
		require.Equal(t, "COUPON_NOT_FOUND", must(b.api.Claim(t.Context(), id, "first"))(t).Code)
		c := a.stock(1)
		require.Equal(t, id, c.ID)
		c.win(b, "first")
	}
}

func TestFullQueueTakesNoStock(t *testing.T) {
	t.Parallel()
	d := deployAlone(t)
	n := d.serve("--queue-capacity", "20")
	c := n.stock(50)

	d.database.Server.Pause()
	fillQueueOf20(t, c, n)
	ready := n.call(http.MethodGet, "/readyz", "")
	assert.Equal(t, http.StatusOK, ready.status, "a shared server's outage must not empty the load balancer")

	d.database.Server.Resume()
	assert.Equal(t, tally{"ALREADY_ISSUED": 20, "ISSUED": 30}, c.insist(users(1, 50), n))
	assert.Equal(t, "SOLD_OUT", c.claim(n, "late").Code)
	c.requireKept(50)
}

// fillQueueOf20 has 50 users claim while the backend of a queue of 20 is stalled.
func fillQueueOf20(t *testing.T, c *coupon, n *instance) {
	t.Helper()
	require.Equal(t, tally{"ISSUED": 20, "QUEUE_FULL": 30}, c.rush(users(1, 50), n))
	assert.Equal(t, tally{"ALREADY_ISSUED": 20, "QUEUE_FULL": 30}, c.rush(users(1, 50), n))
	refused := c.claim(n, "late")
	assert.Equal(t, http.StatusServiceUnavailable, refused.Status)
	assert.Positive(t, refused.RetryAfter)
}

func TestRefusedClaimsMakeNoSQLCall(t *testing.T) {
	const (
		claims = 3000
		// An instance's heartbeat and monitor make about half of this, come what may.
		backgroundPerSecond = 30
	)
	d := deployAlone(t)
	n := d.serve()
	soldOut := n.stock(1)
	soldOut.win(n, "winner")
	soldOut.requireKept(1)
	paused := n.create(client.Terms{TotalQuantity: 1, Paused: true})
	scheduled := n.create(client.Terms{TotalQuantity: 1, StartsAt: time.Now().Add(time.Hour)})
	status := func(name string) (count float64) {
		require.NoError(t, d.db.QueryRowContext(t.Context(), "SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(new(string), &count))
		return count
	}
	// Each statement comes with a SET, which checks that the server is the primary.
	statements := func() float64 { return status("Questions") - status("Com_set_option") }

	for code, claim := range map[string]func(i int) (id int64, user string){
		"SOLD_OUT":         func(i int) (int64, string) { return soldOut.ID, fmt.Sprint("user-", i) },
		"ALREADY_ISSUED":   func(int) (int64, string) { return soldOut.ID, "winner" },
		"PAUSED":           func(i int) (int64, string) { return paused.ID, fmt.Sprint("user-", i) },
		"NOT_STARTED":      func(i int) (int64, string) { return scheduled.ID, fmt.Sprint("user-", i) },
		"COUPON_NOT_FOUND": func(i int) (int64, string) { return int64(100 + i), "prober" },
	} {
		began, before := time.Now(), statements()
		// A narrow crowd makes small batches, so that a call for each batch would show too.
		codes := together(claims, 4, func(i int) string {
			id, user := claim(i)
			answer, _ := n.crowd.Claim(t.Context(), id, user)
			return answer.Code
		})
		made := statements() - before
		assert.Equal(t, tally{code: claims}, codes)
		assert.Less(t, made, backgroundPerSecond*(time.Since(began).Seconds()+1), "statements during %d claims that got %s", claims, code)
	}
}

func TestDropOnSentinel(t *testing.T) {
	t.Parallel()
	sentinel := testbed.SentinelFor(t, testbed.RedisOptions{NoFsync: true})
	d := deployAt(t, sentinel.URL(), testbed.DatabaseFor(t))
	a, b := d.serve(), d.serve()
	c := a.stock(500)
	assert.Equal(t, tally{"ISSUED": 500, "SOLD_OUT": 500}, c.rush(users(1, 1000), a, b))
	c.requireKept(500)
	assertNothingSwept(t, a, b)
	assert.Contains(t, a.Log(), `"durability":"replica"`)
	assert.Zero(t, d.run("audit", "--wait").status)
}

func TestDropOnClusterSpreadsCouponsOverShards(t *testing.T) {
	t.Parallel()
	const coupons = 12
	cluster := testbed.ClusterFor(t, testbed.RedisOptions{NoFsync: true})
	d := deployAt(t, cluster.URL(), testbed.DatabaseFor(t))
	a, b := d.serve(), d.serve()
	for range coupons {
		c := a.stock(50)
		c.win(b, "collector")
		assert.Equal(t, tally{"ISSUED": 49, "SOLD_OUT": 51}, c.rush(users(1, 100), a, b))
		c.requireKept(50)
	}
	assertNothingSwept(t, a, b)
	assert.Len(t, must(a.api.Wallet(t.Context(), "collector", client.Cursor{}))(t).Items, coupons)
	assert.Zero(t, d.run("audit", "--wait").status)

	shards := map[*testbed.Redis]bool{}
	for _, node := range cluster.Nodes {
		for _, key := range must(node.Client().Keys(t.Context(), "coupond:*:holders").Result())(t) {
			shards[must(cluster.Primary(t.Context(), key))(t)] = true
		}
	}
	assert.Greater(t, len(shards), 1, "shards that hold a coupon")

	assert.Contains(t, d.refusal("--redis", cluster.Nodes[0].URL()), "redis+cluster://")
}

func TestRehearsalPassesOnASoundDeployment(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, _ *instance) {
		rehearsed := run(t, "rehearse", a.URL, "--admin-key", testbed.AdminKey, "--stock", "50", "--users", "200", "--rate", "400", "--duration", "1s")
		assert.Zero(t, rehearsed.status, "%s%s", rehearsed.stdout, rehearsed.stderr)
		assert.Equal(t, 50, a.d.number(t, "SELECT COUNT(*) FROM issuances"))
	})
}
