package kafka

import (
	"context"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"coupond/issuance"
	"coupond/test/queuetest"
)

func TestKafkaConforms(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T, capacity int, w issuance.Writer) issuance.Queue {
		r := newRig(t)
		producer, err := NewProducer(t.Context(), r.cfg, capacity, r.log)
		require.NoError(t, err)
		r.consume(w)
		return producer
	})
}

func TestOneCouponSpreadsOverAllPartitions(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]func(r *rig){
		"in a burst": func(r *rig) { r.put(60, issuance.MaxBatch) },
		"in a trickle": func(r *rig) {
			for range 12 {
				r.put(1, 1)
				r.requireAcked()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.cfg.Partitions = 6
			r.produce()
			send(r)
			r.requireAcked()
			found, err := r.watcher().readProgress(t.Context())
			require.NoError(t, err)
			require.Len(t, found, 6)
			for partition, span := range found {
				assert.GreaterOrEqual(t, span.end, int64(r.sent/12), "partition %d", partition)
			}
		})
	}
}

func TestInstancesThatStartTogetherShareOneTopic(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var instances errgroup.Group
	for range 6 {
		instances.Go(func() error {
			_, err := NewProducer(t.Context(), r.cfg, 1, r.log)
			return err
		})
	}
	require.NoError(t, instances.Wait())
	client, _ := r.admin()
	partitions, err := client.Partitions(r.cfg.Topic)
	require.NoError(t, err)
	assert.Len(t, partitions, r.cfg.Partitions)
}

func TestADeletedTopicIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.produce()
	r.consume(r.store)
	r.put(20, issuance.MaxBatch)
	r.requireWritten()

	_, admin := r.admin()
	require.NoError(t, admin.DeleteTopic(r.cfg.Topic))
	r.eventually(func() bool {
		found, err := r.watcher().readProgress(t.Context())
		return err == nil && found[0].end == 0
	})
	r.put(6, issuance.MaxBatch)
	r.requireWritten()
}

func TestBrokerKilledInMidStream(t *testing.T) {
	r := newRig(t)
	r.produce()
	r.consume(r.store)
	w := r.watcher()
	r.put(100, 10)
	r.eventually(func() bool { return len(r.store.written()) > 0 })
	_, err := w.Lag(t.Context())
	require.NoError(t, err)

	r.put(200, 100)
	shared.Kill()
	before := int64(r.sent)
	r.put(100, 10)
	assert.Never(t, func() bool { return r.acked.Load() > before }, while, tick)
	assert.ErrorContains(t, w.AwaitWritten(t.Context()), shared.Addr)

	require.NoError(t, shared.Restart())
	r.put(100, 10)
	r.requireWritten()
	assert.NoError(t, w.AwaitWritten(t.Context()), "the watcher connects again")
}

func TestBrokerPaused(t *testing.T) {
	r, leaving := newRig(t), newRig(t)
	r.produce()
	r.consume(r.store)
	stopProducer, stopConsumer := leaving.produce(), leaving.consume(leaving.store)
	for _, each := range []*rig{r, leaving} {
		each.put(1, 1)
		each.requireWritten()
	}

	shared.Pause()
	defer shared.Resume()
	r.put(5000, 1)
	leaving.put(1, 1)
	assert.Never(t, func() bool { return r.acked.Load() > 1 }, while, tick)

	ctx, cancel := context.WithTimeout(t.Context(), tick)
	defer cancel()
	assert.ErrorIs(t, r.watcher().AwaitWritten(ctx), context.DeadlineExceeded)
	stopProducer()
	stopConsumer()
	assert.EqualValues(t, 1, leaving.acked.Load())

	shared.Resume()
	r.requireWritten()
}

func TestAProducerWhoseConnectionGoesSilentIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := shared.Proxies[0]
	warnings := make(chan error, 1)
	behind := r.cfg
	behind.Brokers = []string{proxy.Addr}
	var err error
	r.producer, err = NewProducer(t.Context(), behind, 1000, r.log)
	require.NoError(t, err)
	r.producer.warn = func(err error) {
		select {
		case warnings <- err:
		default:
		}
	}
	background(t, r.producer.Run)
	r.consume(r.store)
	r.put(1, 1)
	r.requireAcked()

	proxy.Cut()
	r.put(100, 1)
	r.eventually(func() bool { return len(warnings) > 0 })
	assert.ErrorIs(t, <-warnings, errSilent)
	assert.EqualValues(t, 1, r.acked.Load())
	proxy.Sever()
	require.NoError(t, proxy.Heal())
	r.requireWritten()
}

func TestTheProducerIsIdempotentAndWaitsForAllReplicas(t *testing.T) {
	l, err := newClient(Config{Brokers: []string{"localhost:9092"}}, tuneProducer)
	require.NoError(t, err)
	defer l.close()
	assert.True(t, l.Config().Producer.Idempotent)
	assert.Equal(t, sarama.WaitForAll, l.Config().Producer.RequiredAcks)
}
