package kafka

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestAwaitWrittenWaitsForTheLastEntryAndNoLaterOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.produce()
	permits := make(chan struct{}, 3)
	r.consume(writerFunc(func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
		select {
		case <-permits:
			return r.store.Write(ctx, entries)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}))
	for range 3 {
		permits <- struct{}{}
		r.put(1, 1)
		r.requireWritten()
	}
	// Every partition now has an offset, and one is a single message behind.
	r.put(1, 1)
	r.requireAcked()
	w := r.watcher()
	goal, err := w.readProgress(t.Context())
	require.NoError(t, err)
	ended := make(chan error, 1)
	go func() { ended <- w.AwaitWritten(t.Context()) }()
	require.Never(t, func() bool { return len(ended) > 0 }, while, tick)
	require.EqualValues(t, 1, r.lag())

	permits <- struct{}{}
	require.NoError(t, <-ended)
	assert.Len(t, r.store.written(), 4)

	r.put(1, 1)
	r.requireAcked()
	now, err := w.readProgress(t.Context())
	require.NoError(t, err)
	assert.Zero(t, now.behind(goal))
	assert.EqualValues(t, 1, now.behind(now))
}

func TestAwaitWrittenGivesUpWithoutAWriter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.inject(2, []byte("a"), []byte("b"))
	w := r.watcher()
	w.stallAfter = while
	assert.ErrorContains(t, w.AwaitWritten(t.Context()), "no progress for 700ms with 2 messages")
}

func TestWhatNoWriterCanReadCountsAsWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	w := r.watcher()
	_, admin := r.admin()

	require.NoError(t, w.AwaitWritten(t.Context()), "a missing topic")
	topics, err := admin.ListTopics()
	require.NoError(t, err)
	require.NotContains(t, topics, r.cfg.Topic)

	require.NoError(t, checkTopic(t.Context(), r.cfg))
	r.eventually(func() bool { return w.AwaitWritten(t.Context()) == nil })

	r.inject(0, []byte("a"), []byte("b"), []byte("c"))
	r.setOffset(0, 1)
	require.EqualValues(t, 2, r.lag())
	_, admin = r.admin()
	require.NoError(t, admin.DeleteRecords(r.cfg.Topic, map[int32]int64{0: 3}))
	assert.NoError(t, w.AwaitWritten(t.Context()), "messages that retention removed")
}

func TestAClosedWatcherVouchesForNothing(t *testing.T) {
	t.Parallel()
	w := newRig(t).watcher()
	require.NoError(t, w.AwaitWritten(t.Context()))
	w.Close()
	assert.ErrorIs(t, w.AwaitWritten(t.Context()), errClosed)
}
