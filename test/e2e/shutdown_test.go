package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKillWithThousandsQueuedLosesNoWin(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(5000)
	release := d.holdRows()
	c.grant(n, users(1, 4000))
	require.EqualValues(t, 4000, n.metric("coupond_queue_depth"))

	n.Kill()
	release()
	require.Zero(t, c.rows(t))
	require.NoError(t, n.Restart())
	c.requireKept(4000)

	assert.Equal(t, tally{"ALREADY_ISSUED": 100, "ISSUED": 1000, "SOLD_OUT": 100}, c.insist(users(3901, 5100), n))
	c.requireKept(5000)
}

func TestKillInMidDropLosesNoWin(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(3000)
		c.interrupt(func() { require.NoError(t, a.Restart()) }, a, b)
		c.requireKept(3000)
	})
}

func TestEmbeddedWinsHaveRowsAtTheMomentOfAKill(t *testing.T) {
	t.Parallel()
	n := embed(t).serve()
	c := n.stock(5000)
	c.grant(n, users(1, 4000))
	n.Kill()
	require.Equal(t, 4000, c.rows(t))

	require.NoError(t, n.Restart())
	assert.Equal(t, tally{"ALREADY_ISSUED": 100, "ISSUED": 100}, c.rush(users(3901, 4100), n), "a ready instance has loaded its gate")
	c.requireKept(4100)
}

func TestSIGTERMServesUnreadyAndThenDrains(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve("--shutdown-delay", "4s")
	c := n.stock(5000)
	release := d.holdRows()
	c.grant(n, users(1, 2000))
	require.Equal(t, 1, d.number(t, "SELECT COUNT(*) FROM instances"))

	stopped := make(chan error, 1)
	go func() { stopped <- n.Stop() }()
	until(t, func() bool {
		return n.call(http.MethodGet, "/readyz", "").status == http.StatusServiceUnavailable
	})
	assert.Equal(t, http.StatusOK, n.call(http.MethodGet, "/healthz", "").status)
	c.win(n, "during-the-delay")

	until(t, func() bool { return c.claim(n, "user-1").Code == noAnswer })
	require.True(t, n.Running(), "it must stay until its queue is empty")
	release()
	require.NoError(t, <-stopped)

	assert.Zero(t, d.ledgerEntries(t))
	assert.Zero(t, d.number(t, "SELECT COUNT(*) FROM instances"), "heartbeats")
	c.requireKept(2001)
}

func TestShutdownTimeoutLeavesTheQueueToTheNextInstance(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve("--shutdown-timeout", "500ms")
	c := n.stock(100)
	release := d.holdRows()
	c.grant(n, users(1, 100))

	require.Error(t, n.Stop())
	assert.Contains(t, n.Log(), "--shutdown-timeout passed with 100 issuances queued")
	release()
	d.serve()
	c.requireKept(100)
}

func TestRollingRestartInMidDropNeedsNoSweep(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a, b := d.serve(), d.serve()
	c := a.stock(3000)
	c.interrupt(func() {
		for _, n := range []*instance{a, b} {
			assertNothingSwept(t, n) // A restart sets the counter back to zero.
			require.NoError(t, n.Stop())
			require.NoError(t, n.Restart())
		}
	}, a, b)
	c.requireKept(3000)
	assertNothingSwept(t, a, b)
}

func TestInterruptStopsAnInstanceCleanly(t *testing.T) {
	t.Parallel()
	d := embed(t)
	n := d.serve()
	n.stock(1).win(n, "winner")
	require.Equal(t, 1, d.number(t, "SELECT COUNT(*) FROM instances"), "heartbeats")
	require.NoError(t, syscall.Kill(n.PID(), syscall.SIGINT))
	until(t, func() bool { return !n.Running() })
	require.NoError(t, n.Stop(), "the exit status")
	assert.Zero(t, d.number(t, "SELECT COUNT(*) FROM instances"), "heartbeats")
}
