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
}

func (n *instance) requireAnswers(recorded []exchange) {
	t := n.d.t
	require.NotEmpty(t, recorded)
	for _, want := range recorded {
		got := n.insist(want.Request)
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
