package upgrade

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each recorder saves a state, and then starts the released binary again on that
// same state to take down its answers. So a fault in saving or loading shows too.

// The coupon of the half-lowered fixture.
const (
	loweredKey    = "lowered"
	loweredTotal  = 20
	loweredIssued = 3
)

func recordLedger(t *testing.T, binary string, f fixture) {
	d := onServers(t, binary)
	d.tradeOnKafka()
	n := d.serveWithoutKafka()

	lock, err := d.database.DB.Conn(t.Context())
	require.NoError(t, err)
	defer lock.Close()
	_, err = lock.ExecContext(t.Context(), "LOCK TABLES issuances READ")
	require.NoError(t, err)
	n.tradeAtTheLastMinute()
	n.Kill()
	_, err = lock.ExecContext(t.Context(), "UNLOCK TABLES")
	require.NoError(t, err)

	d.requireLastMinuteUnwritten()
	d.saveStore(f)
	d.saveRedis(f)
	// The counts in stats are kept only in Redis, and later claims add to them.
	d.recordAnswers(f, d.serve(), get(couponPath("sold-out", "/stats")))
}

func recordKafka(t *testing.T, binary string, f fixture) {
	d := onServers(t, binary)
	d.tradeOnKafka()
	n := d.serve(d.viaKafka("--no-kafka-write")...)
	n.tradeAtTheLastMinute()
	// This win gets its row ahead of its message, which must not undo the redeem.
	n.succeed(t, order("redeem", "rush-3", "ahead-of-the-writer"))
	require.NoError(t, n.Stop())

	d.requireLastMinuteUnwritten()
	d.saveStore(f)
	d.saveRedis(f)
	d.saveTopic(f)
	d.recordAnswers(f, d.serve(d.viaKafka()...))
}

func recordEmbedded(t *testing.T, binary string, f fixture) {
	d := embedded(t, binary)
	d.tradeOnKafka()
	n := d.serveWithoutKafka()
	n.tradeAtTheLastMinute()
	// A kill leaves the last wins in SQLite's write-ahead log.
	n.Kill()

	d.saveFolder(f)
	d.recordAnswers(f, d.serve())
}

func recordLowering(t *testing.T, binary string, f fixture) {
	d := onServers(t, binary)
	n := d.serve()
	n.create(fmt.Sprintf(`{"key": %q, "name": "반값", "total_quantity": %d}`, loweredKey, loweredTotal), users("early", loweredIssued)...)
	n.awaitSettled()

	// The row lock stops the edit after its first half.
	lock, err := d.database.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, lock.QueryRowContext(t.Context(), "SELECT id FROM coupons FOR UPDATE").Scan(new(int)))
	edit := n.newRequest(t, patch(loweredKey, `{"total_quantity": 5}`))
	var editor sync.WaitGroup
	editor.Go(func() {
		if response, err := http.DefaultClient.Do(edit); err == nil {
			defer response.Body.Close()
			t.Errorf("the edit was answered with %s", response.Status)
		}
	})
	state := d.keys("*:state")[0]
	eventually(t, func(collect *assert.CollectT) {
		assert.True(collect, d.redis.Client().HExists(t.Context(), state, "lowered_at").Val())
	})
	n.Kill()
	editor.Wait()
	require.NoError(t, lock.Rollback())

	d.saveStore(f)
	d.saveRedis(f)
	// The coupon itself is not asked for: its version depends on how the edit is undone.
	d.serve().saveAnswers(f, []request{
		get(couponPath(loweredKey, "/issuances")),
		post(couponPath(loweredKey, "/issue"), "early-1", ""),
	})
}

// tradeOnKafka runs the shop to a clean stop. It uses Kafka for every fixture,
// because a bad message is the one way to get a dead letter without tampering.
func (d *deployment) tradeOnKafka() {
	t := d.t
	d.startBroker()
	n := d.serve(d.viaKafka("--kafka-partitions", "2")...)
	d.findTopic()
	n.trade()
	n.awaitSettled()

	d.topic.produce(0, "JSON이 아님")
	d.topic.produce(0, d.topic.oneTooMany(fromJSON[coupon](t, n.succeed(t, get(couponPath("sold-out", ""))))))
	n.awaitSettled()
	require.NoError(t, n.Stop())
	require.Len(t, d.run("dead-letters", "list").Lines, 2)
}

// oneTooMany returns the message that sold a coupon out, changed to go past its total.
func (k *topic) oneTooMany(c coupon) string {
	for partition, at := range k.offsets(k.t) {
		for _, message := range k.read(int32(partition), at.end) {
			if strings.Contains(message, fmt.Sprintf(`"coupon_id":%d,`, c.ID)) {
				return strings.NewReplacer(
					`"first_serial":1,`, fmt.Sprintf(`"first_serial":%d,`, c.Total+1),
					fmt.Sprintf(`[%q,"bob"]`, regular), `["one-too-many"]`,
				).Replace(message)
			}
		}
	}
	k.t.Fatalf("the topic has no message of %s", c.ref())
	return ""
}

// serveWithoutKafka starts an instance on the default queue, with no topic left on record.
func (d *deployment) serveWithoutKafka() *instance {
	require.Zero(d.t, d.run("forget-topic").Status)
	d.topic = nil
	n := d.serve()
	n.awaitSettled()
	return n
}

func (d *deployment) requireLastMinuteUnwritten() {
	var rows int
	require.NoError(d.t, d.database.DB.GetContext(d.t.Context(), &rows, "SELECT COUNT(*) FROM issuances WHERE user_id = ?", lastMinute))
	require.Zero(d.t, rows)
}

func (d *deployment) recordAnswers(f fixture, n *instance, first ...request) {
	n.awaitSettled()
	n.saveAnswers(f, append(first, questions(n.coupons(d.t))...))
	require.NoError(d.t, n.Stop())
	writeLines(d.t, f.file(commandsFile), []command{d.run("audit"), d.run("dead-letters", "list")})
}

func (n *instance) saveAnswers(f fixture, requests []request) {
	var exchanges []exchange
	for _, r := range requests {
		exchanges = append(exchanges, exchange{r, n.insist(r)})
	}
	writeLines(n.d.t, f.file(answersFile), exchanges)
}
