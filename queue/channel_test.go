package queue_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"coupond/issuance"
	"coupond/queue"
	"coupond/queue/queuetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func withWriters(writers int) queuetest.Backend {
	return func(_ *testing.T, capacity int, w issuance.Writer) issuance.Queue {
		return queue.NewChannel(capacity, writers, time.Millisecond, w)
	}
}

func TestChannelConforms(t *testing.T) { queuetest.Run(t, withWriters(1)) }

func TestPoolConforms(t *testing.T) { queuetest.Run(t, withWriters(4)) }
