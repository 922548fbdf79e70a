package e2e

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// report holds the share locks that CREATE TABLE … AS SELECT takes on what it reads.
func (d *deployment) report(query string, args ...any) (finish func()) {
	d.t.Helper()
	tx, err := d.db.BeginTx(context.WithoutCancel(d.t.Context()), nil)
	require.NoError(d.t, err)
	finish = sync.OnceFunc(func() { assert.NoError(d.t, tx.Rollback()) })
	d.t.Cleanup(finish)
	_, err = tx.ExecContext(d.t.Context(), query+" LOCK IN SHARE MODE", args...)
	require.NoError(d.t, err)
	return finish
}

func TestAReportsLockDelaysOnlyItsCoupon(t *testing.T) {
	t.Parallel()
	const (
		couponRow = "SELECT id FROM coupons WHERE id = ?"
		issuances = "SELECT serial FROM issuances WHERE coupon_id = ?"
	)
	for _, test := range []struct{ queue, report string }{{"channel", couponRow}, {"pool", issuances}, {"kafka", couponRow}} {
		t.Run(test.queue, func(t *testing.T) {
			t.Parallel()
			d, flags := deploy(t), []string{"--queue", test.queue}
			if test.queue == "kafka" {
				flags = viaKafka(sharedBroker(t).Addr)
			}
			n := d.serve(flags...)
			// InnoDB locks the gap before a range too, where the previous coupon's new rows go.
			// So the free coupon is not the locked one's neighbour.
			free, between, locked := n.stock(1000), n.stock(1), n.stock(1000)
			for _, c := range []*coupon{free, between, locked} {
				c.win(n, "first")
				c.requireKept(1)
			}

			finish := d.report(test.report, locked.ID)
			for _, user := range users(1, 100) {
				locked.win(n, user)
				free.win(n, user)
			}
			until(t, func() bool { return free.rows(t) == 101 })
			assert.Equal(t, 1, locked.rows(t))
			assertNothingSwept(t, n)

			finish()
			locked.requireKept(101)
			free.requireKept(101)
			if test.queue == "kafka" {
				d.topic().awaitWritten()
			}
		})
	}
}

func TestACouponThatIsLockedWithAFullQueueKeepsNoOtherFromSellingOrRecovering(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve("--queue-capacity", "50")
	free, locked := n.stock(200), n.stock(200)
	finish := d.report("SELECT id FROM coupons WHERE id = ?", locked.ID)
	assert.Equal(t, tally{"ISSUED": 50, "QUEUE_FULL": 10}, locked.rush(users(1, 60), n))

	require.Equal(t, tally{"ISSUED": 100}, free.insist(users(1, 100), n))
	require.NoError(t, d.redis.Client().Del(t.Context(), d.keys(t, fmt.Sprintf("coupond:{*}:%d:*:holders", free.ID))...).Err())
	require.Equal(t, tally{"ALREADY_ISSUED": 100, "ISSUED": 100}, free.insist(users(1, 200), n))
	assert.Equal(t, "QUEUE_FULL", locked.claim(n, "late").Code)

	finish()
	locked.requireKept(50)
	free.requireKept(200)
}
