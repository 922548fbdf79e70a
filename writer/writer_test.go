package writer

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate"
	"coupond/issuance"
)

func TestAWriteOutlastsAnOutageAndIsThenConfirmed(t *testing.T) {
	r := newRig(t)
	e := r.win("a", "b")
	r.mysql.Sever()
	results := make(chan []issuance.WriteResult)
	go func() { results <- r.write(e) }()
	require.Eventually(t, func() bool { return r.retries.Load() >= 3 }, patience, tick)
	assert.Equal(t, int64(2), r.backlog())

	require.NoError(t, r.mysql.Heal())
	assert.Equal(t, []issuance.WriteResult{issuance.Stored}, <-results)
	r.awaitBacklog(0)
	assert.Equal(t, int64(2), r.rows())
}

// No confirmer runs here, so an entry can leave the ledger only if Write itself goes
// to Redis.
func TestRedisNeverHoldsTheWriterUp(t *testing.T) {
	r := newRig(t)
	w := New(r.store, r.gate, r, r.writer.log)
	_, err := w.Write(t.Context(), []*issuance.Entry{r.win("a"), r.win("b")})
	require.NoError(t, err)
	assert.Equal(t, int64(2), r.rows())
	assert.Equal(t, int64(2), r.backlog(), "the write did not wait for a confirmation")

	// Nor does it wait for room, however far behind the confirmations are.
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		for range maxUnconfirmed + 1 {
			w.confirmer.add(&issuance.Entry{Users: make([]string, 1)})
		}
	}()
	select {
	case <-returned:
	case <-time.After(patience):
		t.Fatal("the writer is blocked")
	}
}

func TestAWriterThatStopsConfirmsWhatItHasStored(t *testing.T) {
	r := newRig(t)
	w := New(r.store, r.gate, r, r.writer.log)
	_, err := w.Write(t.Context(), []*issuance.Entry{r.win("a"), r.win("b")})
	require.NoError(t, err)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	require.NoError(t, w.Run(stopped))
	assert.Zero(t, r.backlog())
}

func TestOnlyAnEntryThatIsWhollyStoredLeavesTheLedger(t *testing.T) {
	r := newRig(t)
	partly, clashing, plain := r.win("a", "b"), r.win("c", "d", "e"), r.win("f")
	intruder := clashing.Issuance(0)
	intruder.UserID = "intruder"
	require.NoError(t, r.writer.WriteHolders(t.Context(), r.coupon, 1, []issuance.Issuance{partly.Issuance(0), intruder}))
	assert.Equal(t, []issuance.WriteResult{issuance.Parked, issuance.Stored}, r.write(clashing, plain))
	r.awaitBacklog(5)
}

func TestAHolderThatTheStoreRefusesIsAnError(t *testing.T) {
	r := newRig(t)
	won := r.win("a", "b")
	writeHolder := func(held issuance.Issuance) error {
		return r.writer.WriteHolders(t.Context(), r.coupon, 1, []issuance.Issuance{held})
	}
	require.NoError(t, writeHolder(won.Issuance(0)))
	clash := won.Issuance(0)
	clash.UserID = "intruder"
	assert.ErrorIs(t, writeHolder(clash), gate.ErrClosed, "parked, which raises the epoch")
	assert.ErrorIs(t, writeHolder(won.Issuance(1)), gate.ErrClosed, "fenced off by that epoch")
	assert.Equal(t, int64(1), r.rows())
}
