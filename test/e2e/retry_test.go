package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// park leaves the dead letters of users who were shown the serials from 1, which others now hold.
func (c *coupon) park(ids []string) {
	c.t.Helper()
	for i, user := range ids {
		c.d.exec(`INSERT INTO dead_letters (fingerprint, parked_at, reason, coupon_id, coupon_uid, epoch, serial, user_id, issued_at)
			SELECT ?, '2027-01-01', 'another user holds this serial', id, uid, epoch, ?, ?, '2027-01-01' FROM coupons WHERE id = ?`,
			fmt.Sprint(c.ID, user), i+1, user, c.ID)
	}
}

func TestDeadLettersAreHonouredWhileACrowdClaims(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	roomy, soldOut, wronged := n.stock(1_000_000), n.stock(50), users(1001, 1050)
	for _, c := range []*coupon{roomy, soldOut} {
		c.grant(n, users(1, 50))
		c.requireKept(50)
		c.park(wronged)
	}
	d.exec("INSERT INTO dead_letters (id, fingerprint, parked_at, reason, source, payload) VALUES (999, 'm', '2027-01-01', 'not JSON', 'topic/0/0', 'junk')")
	crowd := newTraffic(t)
	for c, truth := range map[*coupon]string{roomy: "ISSUED", soldOut: "SOLD_OUT"} {
		crowd.repeat(truth, func(round int) {
			assert.Contains(t, orRetry(truth), c.claimBy(n.crowd, fmt.Sprint("crowd-", round)).Code)
		})
	}
	crowd.awaitRounds(2)

	o := d.follow("Dead letters")
	assert.Equal(t, 101, strings.Count(o.do("dead-letters list").stdout, "\n"))
	assert.Equal(t, 2, o.try("dead-letters retry").status)
	require.Equal(t, 51, d.number(t, "SELECT COUNT(*) FROM dead_letters"), "only those without stock, and the message, stay")
	assert.Equal(t, 2, o.try("dead-letters retry --raise-total").status)
	require.Len(t, d.deadLetters(), 1)
	o.Export("LETTER", "999")
	o.do("dead-letters discard")
	o.do("audit")
	crowd.awaitRounds(2)
	crowd.stop()

	for c, total := range map[*coupon]int{roomy: 1_000_000, soldOut: 100} {
		assert.Equal(t, tally{"ALREADY_ISSUED": 50}, c.insist(wronged, n))
		assert.Equal(t, total, d.number(t, "SELECT total_quantity FROM coupons WHERE id = ?", c.ID))
	}
	soldOut.requireKept(100)
	roomy.requireKept(len(roomy.winners()))
}
