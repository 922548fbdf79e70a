package upgrade

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// requireEarlyAnswers asks about the unwritten wins straight after the start.
func (n *instance) requireEarlyAnswers(f fixture) {
	recorded := readLines[exchange](n.d.t, f.file(answersFile))
	n.requireAnswers(slices.DeleteFunc(recorded, func(e exchange) bool { return !e.Request.Early }))
}

// requireTakenOver checks that the answers are the release's, and that the sale
// goes on from where the release left it.
func (n *instance) requireTakenOver(f fixture) {
	d, t := n.d, n.d.t
	n.awaitSettled()
	n.requireAnswers(readLines[exchange](t, f.file(answersFile)))

	// A command cannot open an embedded folder while an instance has it.
	require.NoError(t, n.Stop())
	for _, want := range readLines[command](t, f.file(commandsFile)) {
		assert.Equal(t, indented(t, want), indented(t, d.run(want.Args...)))
	}

	require.NoError(t, n.Restart())
	open := slices.DeleteFunc(n.coupons(t), func(c coupon) bool { return c.State != "open" })
	require.NotEmpty(t, open)
	for _, c := range open {
		n.requireSellsOut(c)
	}
	n.requireNoHold()
}

// requireNoHold first waits for the marks of ended instances to go, since a hold may come until then.
func (n *instance) requireNoHold() {
	t := n.d.t
	if n.d.database != nil {
		eventually(t, func(collect *assert.CollectT) {
			var heartbeats int
			require.NoError(collect, n.d.database.DB.GetContext(t.Context(), &heartbeats, "SELECT COUNT(*) FROM instances"))
			assert.Equal(collect, 1, heartbeats)
		})
	}
	require.Empty(t, fromJSON[struct{ Hold string }](t, n.succeed(t, get("/readyz"))).Hold)
}

// corrections has today's code for each request that a release answered wrongly.
var corrections = map[request]string{
	// 966b773 said ALREADY_ISSUED, which a client shows as a win.
	post(couponPath(spring, "/issue"), "revoked", ""): "REVOKED",
}

func (n *instance) requireAnswers(recorded []exchange) {
	t := n.d.t
	require.NotEmpty(t, recorded)
	for _, want := range recorded {
		got := n.insist(want.Request)
		if code, ok := corrections[want.Request]; ok {
			assert.Equal(t, want.Answer.Status, got.Status, "%+v", want.Request)
			assert.Equal(t, code, fromJSON[struct{ Code string }](t, got.JSON).Code, "%+v", want.Request)
			continue
		}
		assert.Equal(t, indented(t, want.Answer), indented(t, got), "%+v", want.Request)
	}
	if t.Failed() {
		t.FailNow()
	}
}

// awaitSettled waits until nothing is left to write, to recover or to free.
func (n *instance) awaitSettled() {
	eventually(n.d.t, func(t *assert.CollectT) {
		if n.d.topic != nil {
			n.d.topic.requireWritten(t)
		}
		for _, c := range n.coupons(t) {
			wantGate := "open"
			if c.State == "archived" {
				wantGate = "freed"
			}
			report := n.audit(t, c.ref())
			require.Equal(t, wantGate, report.Gate, "the gate of %s", c.ref())
			require.Zero(t, report.Pending, "unwritten issuances of %s", c.ref())
		}
	})
}

// requireSellsOut checks that new users get exactly the remaining stock.
func (n *instance) requireSellsOut(c coupon) {
	newcomers := users("newcomer", c.Remaining)
	eventually(n.d.t, func(t *assert.CollectT) {
		for i, code := range n.issueBatch(t, c.ref(), newcomers) {
			require.Contains(t, []string{"ISSUED", "ALREADY_ISSUED"}, code, "%s on %s", newcomers[i], c.ref())
		}
	})
	eventually(n.d.t, func(t *assert.CollectT) {
		want := report{OK: true, Gate: "open", Holders: c.Total, Rows: c.Total}
		assert.Equal(t, want, n.audit(t, c.ref()), "the audit of %s", c.ref())
	})
	assert.Equal(n.d.t, []string{"SOLD_OUT"}, n.issueBatch(n.d.t, c.ref(), []string{"late"}), c.ref())
}

func users(prefix string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprintf("%s-%d", prefix, i+1)
	}
	return ids
}
