package queue_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"coupond/issuance"
	"coupond/queue"
	"coupond/test/queuetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func withWriters(writers int) queuetest.Backend {
	return func(_ *testing.T, capacity int, w issuance.Writer) issuance.Queue {
		return queue.NewChannel(capacity, writers, time.Millisecond, w)
	}
}

func TestChannelConforms(t *testing.T) { queuetest.Run(t, withWriters(1)) }

func TestPoolConforms(t *testing.T) { queuetest.Run(t, withWriters(4)) }

type instantWriter struct{}

func (instantWriter) Write(_ context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
	return make([]issuance.WriteResult, len(entries)), nil
}

func TestABatchLingersUnlessItIsAwaitedOrWouldCrowdTheQueue(t *testing.T) {
	const linger = time.Second
	for _, c := range []struct {
		entry issuance.Entry
		wait  time.Duration
	}{
		{issuance.Entry{Users: make([]string, 1)}, linger},
		{issuance.Entry{Users: make([]string, 1), Awaited: true}, 0},
		{issuance.Entry{Users: make([]string, 10)}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			q, began, done := queue.NewChannel(80, 1, linger, instantWriter{}), time.Now(), make(chan bool, 1)
			go func() { _ = q.Run(t.Context()) }()
			q.Put(&c.entry, func(stored bool) { done <- stored })
			assert.True(t, <-done)
			assert.Equal(t, c.wait, time.Since(began))
		})
	}
}
