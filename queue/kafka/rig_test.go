package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
	"coupond/test/testbed"
)

const (
	patience = 90 * time.Second
	tick     = 10 * time.Millisecond
	// while is how long a test watches for something that must not happen.
	while = 700 * time.Millisecond
)

// shared is the one broker of the package. Tests that harm it are not parallel.
var shared *testbed.Kafka

var startShared = sync.OnceValue(func() (err error) {
	shared, err = testbed.StartKafka(context.Background(), testbed.KafkaOptions{
		SASL: true, Proxies: 2,
		// The plaintext listeners may do anything, and the SASL account what it is granted.
		Properties: []string{
			"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users=User:ANONYMOUS",
			// As on a stock broker, so that a careless request would create a topic.
			"auto.create.topics.enable=true",
		},
	})
	return err
})

func TestMain(m *testing.M) {
	m.Run()
	if shared != nil {
		shared.Close()
	}
}

// rig is one deployment on the shared broker, and its store.
type rig struct {
	t     *testing.T
	cfg   Config
	log   *slog.Logger
	store *store

	producer *Producer
	sent     int
	acked    atomic.Int64
}

func newRig(t *testing.T) *rig {
	require.NoError(t, startShared())
	return &rig{
		t: t, cfg: Config{Brokers: []string{shared.Addr}, Partitions: 3}.For(rand.Text()),
		log: slog.New(slog.NewTextHandler(t.Output(), nil)), store: newStore(),
	}
}

// background runs a job until the test ends or stop is called.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		select {
		case err := <-ended:
			assert.NoError(t, err)
		case <-time.After(socketTimeout - time.Second):
			t.Error("Run waited for its sockets to time out")
		}
	})
	t.Cleanup(stop)
	return stop
}

func (r *rig) produce() (stop func()) {
	var err error
	r.producer, err = NewProducer(r.t.Context(), r.cfg, 100_000, r.log)
	require.NoError(r.t, err)
	return background(r.t, r.producer.Run)
}

func (r *rig) consume(w issuance.Writer) (stop func()) {
	consumer, err := NewConsumer(r.t.Context(), r.cfg, testWriters, w, r.store.park, r.log)
	require.NoError(r.t, err)
	return background(r.t, consumer.Run)
}

const testWriters = 2

func (r *rig) watcher() *Watcher {
	w := NewWatcher(r.cfg, r.log)
	r.t.Cleanup(w.Close)
	return w
}

func (r *rig) admin() (sarama.Client, sarama.ClusterAdmin) {
	config := sarama.NewConfig()
	config.Metadata.AllowAutoTopicCreation = false
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	client, err := sarama.NewClient([]string{shared.Addr}, config)
	require.NoError(r.t, err)
	admin, err := sarama.NewClusterAdminFromClient(client)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = admin.Close() })
	return client, admin
}

// entry returns the n-th entry of one coupon.
func entry(n, size int) *issuance.Entry {
	e := &issuance.Entry{
		CouponID: 7, CouponUID: "00c0ffee00c0ffee", Epoch: 1,
		FirstSerial: int64(n*issuance.MaxBatch + 1), IssuedAt: 1_799_110_800_407,
	}
	for i := range size {
		e.Users = append(e.Users, fmt.Sprintf("u-%d-%d", n, i))
	}
	return e
}

func (r *rig) put(entries, size int) {
	for range entries {
		r.producer.Put(entry(r.sent, size), func(stored bool) {
			assert.False(r.t, stored)
			r.acked.Add(1)
		})
		r.sent++
	}
}

// inject writes to the topic as a stranger would.
func (r *rig) inject(partition int32, payloads ...[]byte) {
	require.NoError(r.t, checkTopic(r.t.Context(), r.cfg))
	client, _ := r.admin()
	producer, err := sarama.NewSyncProducerFromClient(client)
	require.NoError(r.t, err)
	defer producer.Close()
	for _, payload := range payloads {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: r.cfg.Topic, Partition: partition, Value: sarama.ByteEncoder(payload)})
		require.NoError(r.t, err)
	}
}

// setOffset commits an offset for a group that has no members.
func (r *rig) setOffset(partition int32, offset int64) {
	client, _ := r.admin()
	r.eventually(func() bool {
		coordinator, err := client.Coordinator(r.cfg.Group)
		if err != nil {
			return false
		}
		request := sarama.NewOffsetCommitRequest(client.Config(), r.cfg.Group)
		request.ConsumerGroupGeneration = sarama.GroupGenerationUndefined
		request.AddBlock(r.cfg.Topic, partition, offset, 0, "")
		response, err := coordinator.CommitOffset(request)
		return err == nil && response.Errors[r.cfg.Topic][partition] == sarama.ErrNoError
	})
}

func (r *rig) eventually(condition func() bool) {
	r.t.Helper()
	require.Eventually(r.t, condition, patience, tick)
}

func (r *rig) requireAcked() {
	r.t.Helper()
	r.eventually(func() bool { return r.acked.Load() >= int64(r.sent) })
	require.EqualValues(r.t, r.sent, r.acked.Load())
}

// requireWritten waits for every entry to be acknowledged, written and committed.
func (r *rig) requireWritten() {
	r.t.Helper()
	r.requireAcked()
	w := r.watcher()
	r.eventually(func() bool { return w.AwaitWritten(r.t.Context()) == nil })
	require.Len(r.t, r.store.written(), r.sent)
}

func (r *rig) lag() int64 {
	w := NewWatcher(r.cfg, r.log)
	defer w.Close()
	lag, err := w.Lag(r.t.Context())
	require.NoError(r.t, err)
	return lag
}

type writerFunc func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error)

func (f writerFunc) Write(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
	return f(ctx, entries)
}

type letter struct{ payload, reason string }

// store records what reaches it.
type store struct {
	mu      sync.Mutex
	writes  map[int64]int
	letters map[string]letter
}

func newStore() *store { return &store{writes: map[int64]int{}, letters: map[string]letter{}} }

func (s *store) Write(_ context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		s.writes[e.FirstSerial]++
	}
	return make([]issuance.WriteResult, len(entries)), nil
}

func (s *store) park(_ context.Context, source string, payload []byte, reason string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.letters[source] = letter{string(payload), reason}
	return nil
}

// written tells how often each entry was written, by its first serial.
func (s *store) written() map[int64]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.writes)
}

func (s *store) parked() map[string]letter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.letters)
}
