package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

// Coupons that nobody can win must cost the others nothing.

func TestBatchesThatCannotWinLeaveTheQueueToOthers(t *testing.T) {
	t.Parallel()
	// One batch could take every slot, and all the winners together cannot.
	const capacity, winners = 200, 100
	n := deploy(t).serve("--queue-capacity", fmt.Sprint(capacity))
	for code, terms := range map[string]client.Terms{
		"NOT_STARTED": {TotalQuantity: 5000, StartsAt: time.Now().Add(time.Hour)},
		"ENDED":       {TotalQuantity: 5000, EndsAt: time.Now().Add(-time.Hour)},
		"PAUSED":      {TotalQuantity: 5000, Paused: true},
		"SOLD_OUT":    {TotalQuantity: 1},
	} {
		hopeless, live := n.create(terms), n.stock(winners)
		hopeless.claim(n, "first")
		require.Equal(t, code, hopeless.claim(n, "second").Code)

		backend, batch := newTraffic(t), users(1, maxGrant)
		for i := range 2 {
			backend.repeat(fmt.Sprint("batches-", i), func(int) {
				assert.Empty(t, codeOf(n.crowd.IssueBatch(t.Context(), hopeless.ID, batch)))
			})
		}
		backend.awaitRounds(1)
		answers := together(winners, 4, func(i int) string { return live.claimBy(n.crowd, batch[i]).Code })
		backend.stop()
		assert.Zero(t, answers["QUEUE_FULL"], "beside batches that get %s", code)
		live.insist(batch[:winners], n)
		live.requireKept(winners)
	}
}

// archivedUID is in the Redis keys of the coupons that seedArchived makes.
const archivedUID = "a5c41feda5c41fed"

// seedArchived adds coupons as archiving leaves them, with the IDs and revisions from 1,001 on.
func (d *deployment) seedArchived(thousands int) {
	d.exec(`INSERT INTO coupons (id, revision, coupon_key, uid, name, total_quantity, access, paused, archived, freed, epoch, version)
		WITH RECURSIVE upto (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM upto WHERE n < 1000),
			ids (id) AS (SELECT high.n * 1000 + low.n FROM upto AS high, upto AS low WHERE high.n <= ?)
		SELECT id, id, CONCAT('past-', id), ?, 'Past sale', 10, 'user', FALSE, TRUE, TRUE, 1, 2 FROM ids`, thousands, archivedUID)
	// A new instance checks that the latest few have left no keys behind.
	d.exec("UPDATE coupons SET uid = '0123456789abcdef' ORDER BY id DESC LIMIT 100")
	d.exec("UPDATE deployment SET revision = (SELECT MAX(revision) FROM coupons)")
}

// liveObjects asks an instance's profiler what is on the heap after a collection.
func liveObjects(t *testing.T, profiler *testbed.Port) int {
	t.Helper()
	caller := client.New("http://"+profiler.Addr, "")
	defer caller.Close()
	response, err := caller.Do(t.Context(), client.Request{Method: http.MethodGet, Path: "/debug/pprof/heap?gc=1&debug=1"})
	require.NoError(t, err)
	defer response.Body.Close()
	found := regexp.MustCompile(`# HeapObjects = (\d+)`).FindSubmatch(must(io.ReadAll(response.Body))(t))
	require.NotNil(t, found)
	return must(strconv.Atoi(string(found[1])))(t)
}

func TestFiftyThousandArchivedCouponsCostNothing(t *testing.T) {
	t.Parallel()
	const archived = 50_000
	d := deploy(t)
	redis, profiler := testbed.ProxyFor(t, d.redis.Addr), deadAddr(t)
	n := d.serve("--redis", d.redis.URLVia(redis.Addr), "--pprof-listen", profiler.Addr)
	live := n.stock(10)
	without := liveObjects(t, profiler)
	require.NoError(t, n.Stop())

	d.seedArchived(archived / 1000)
	d.exec("INSERT INTO issuances (coupon_id, serial, user_id, issued_at) VALUES (2001, 1, 'ann', '2026-01-01')")
	d.exec("UPDATE coupons SET issued_quantity = 1 WHERE id = 2001")
	askedAboutOne := redis.OnRequest(archivedUID, func() {})
	require.NoError(t, n.Restart())
	assert.Less(t, liveObjects(t, profiler)-without, archived/2, "objects that the archived coupons add to the heap")

	// The live coupon is the oldest, so a scan of them all would come to it last.
	d.lose(live.key("state"))
	until(t, func() bool {
		select {
		case <-askedAboutOne.Fired():
			require.FailNow(t, "Redis was asked about an archived coupon")
		default:
		}
		return len(d.keys(t, live.key("state"))) > 0
	})

	assert.Equal(t, "[2001]", n.wallet("ann"))
	for ref, id := range map[string]int64{"3001": 3001, "past-4001": 4001} {
		shown := decode[client.Coupon](t, n.call(http.MethodGet, "/coupons/"+ref, ""))
		assert.Equal(t, id, shown.ID)
		assert.Equal(t, "archived", shown.State)
	}
	assert.Equal(t, "ALREADY_ISSUED", must(n.api.Claim(t.Context(), 2001, "ann"))(t).Code)
	assert.Equal(t, "ENDED", must(n.api.Claim(t.Context(), 5001, "ann"))(t).Code)
	assert.Equal(t, "redeemed", must(n.api.Redeem(t.Context(), 2001, "ann", "A"))(t).Status)
	assert.Equal(t, "COUPON_NOT_FOUND", n.call(http.MethodGet, "/coupons/past-0", "").code())
	assert.Equal(t, tally{"ISSUED": 1}, live.insist([]string{"ann"}, n))
}
