package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
)

// letter is a line of `coupond dead-letters list`.
type letter struct {
	ID                      int64
	Reason, Source, Payload string
	Issuance                client.Issuance
}

func (d *deployment) deadLetters() (letters []letter) {
	d.t.Helper()
	listed := d.run("dead-letters", "list")
	require.Zero(d.t, listed.status, listed.stderr)
	for line := range strings.Lines(listed.stdout) {
		var l letter
		require.NoError(d.t, json.Unmarshal([]byte(line), &l))
		letters = append(letters, l)
	}
	return letters
}

// message is a message in the documented format, for one issuance of a coupon.
func message(c *coupon, deployment string, serial int, user string) string {
	var uid string
	var epoch int64
	require.NoError(c.t, c.d.db.QueryRowContext(c.t.Context(), "SELECT uid, epoch FROM coupons WHERE id = ?", c.ID).Scan(&uid, &epoch))
	return fmt.Sprintf(`{"version": 1, "deployment": %q, "coupon_id": %d, "coupon_uid": %q, "epoch": %d, "first_serial": %d,
		"issued_at": "2027-01-01T00:00:00Z", "expires_at": null, "user_ids": [%q]}`, deployment, c.ID, uid, epoch, serial, user)
}

func TestKafkaMessagesThatAreNotOursAreParkedAndBlockNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve(viaKafka(sharedBroker(t).Addr, "--kafka-partitions", "1")...)
	c, topic := n.stock(100), d.topic()
	foreign := message(c, "0123456789abcdef", 1, "intruder")
	topic.produce("not JSON")
	topic.produce(foreign)

	c.rush(users(1, 100), n)
	c.requireKept(100)
	assertNothingSwept(t, n)
	topic.awaitWritten()

	letters := d.deadLetters()
	require.Len(t, letters, 2)
	for offset, want := range []struct{ payload, reason string }{{"not JSON", "JSON"}, {foreign, "0123456789abcdef"}} {
		assert.Equal(t, want.payload, letters[offset].Payload)
		assert.Contains(t, letters[offset].Reason, want.reason)
		assert.Equal(t, fmt.Sprintf("%s/0/%d", topic.name, offset), letters[offset].Source)
	}

	retried := d.run("dead-letters", "retry")
	assert.Equal(t, 2, retried.status)
	assert.Equal(t, 2, strings.Count(retried.stdout, "stays parked"))
	assert.Equal(t, letters, d.deadLetters())

	assert.Equal(t, 2, d.run("dead-letters", "discard").status, "discarding needs IDs")
	assert.Contains(t, d.run("dead-letters", "discard", "999").stderr, "no dead letter 999")
	assert.Zero(t, d.run("dead-letters", "discard", fmt.Sprint(letters[0].ID)).status)
	assert.Equal(t, letters[1:], d.deadLetters())
}

func TestKafkaIssuanceBeyondTheTotalIsParkedAndStoredByARetryAfterATopUp(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve(viaKafka(sharedBroker(t).Addr)...)
	c, topic := smallDrop(t, n), d.topic()
	topic.produce(message(c, topic.deployment, 21, "one-too-many"))
	topic.awaitWritten()

	letters := d.deadLetters()
	require.Len(t, letters, 1)
	assert.Equal(t, "one-too-many", letters[0].Issuance.UserID)
	assert.Equal(t, 20, c.rows(t))
	assert.Equal(t, 1, d.run("audit").status)
	assert.Equal(t, 2, d.run("dead-letters", "retry").status)

	until(t, func() bool { return c.patch(n, `{"total_quantity": 22}`).code() == "" })
	retried := d.run("dead-letters", "retry", fmt.Sprint(letters[0].ID))
	assert.Zero(t, retried.status, retried.stderr)
	assert.Empty(t, d.deadLetters())

	eventually(t, func(collect *assert.CollectT) {
		report, err := n.api.Audit(t.Context(), c.ID)
		require.NoError(collect, err)
		assert.EqualValues(collect, 21, report.Holders, "the gate learns of the row")
	})
	assert.Equal(t, tally{"ALREADY_ISSUED": 1, "ISSUED": 1, "SOLD_OUT": 1}, c.insist([]string{"one-too-many", "next", "last"}, n))
	c.requireKept(22)
}
