package kafka

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/IBM/sarama"

	"coupond/internal/pace"
	"coupond/issuance"
	"coupond/queue"
)

const (
	// linger is how long a batch waits for more, on its way into Kafka and out of it.
	// No answer to a claim waits for either.
	linger = 10 * time.Millisecond
	// batchRows bounds what is encoded and unacknowledged at a time.
	batchRows = 8 * issuance.WriteRows
	// stripeRows is how many issuances of a batch go to one partition before the next
	// takes over, so that a small batch is one append for the broker.
	stripeRows = 2 * issuance.MaxBatch
	// ackTimeout is how long sarama may go without an acknowledgement before it
	// counts as stuck.
	ackTimeout = 2 * answerTimeout
)

// Producer is the [issuance.Queue] that ends in a topic. It sends in batches: what
// has gathered goes together, and the next batch starts when all of it is acknowledged.
type Producer struct {
	cfg     Config
	warn    func(error)
	items   chan queue.Item
	batches pace.Gatherer[queue.Item]

	// batch holds the items being sent, and outlives a failed connection. An
	// acknowledged item is zeroed.
	batch []queue.Item
	// stripe counts up, and picks the partition modulo their number.
	stripe uint
}

// NewProducer returns a queue for capacity issuances. It checks that Kafka answers,
// and creates the topic if it is missing. Only Run holds connections.
func NewProducer(ctx context.Context, cfg Config, capacity int, log *slog.Logger) (*Producer, error) {
	if err := checkTopic(ctx, cfg); err != nil {
		return nil, err
	}
	p := &Producer{
		cfg: cfg, warn: warner(log, cfg, "cannot send to Kafka; retrying"),
		items: make(chan queue.Item, capacity), stripe: rand.UintN(maxPartitions),
	}
	p.batches = pace.Gatherer[queue.Item]{
		From: p.items, Size: queue.Item.Size, Limit: batchRows, Linger: linger,
		// A queue that is filling up needs its slots back more than it needs a long batch.
		Hurry: func(_ queue.Item, rows int) bool { return rows >= capacity/4 },
	}
	return p, nil
}

// Put implements [issuance.Queue]. An entry has at least one issuance, so the
// channel has room.
func (p *Producer) Put(entry *issuance.Entry, done func(stored bool)) {
	p.items <- queue.Item{Entry: entry, Done: done}
}

// Run implements [issuance.Queue].
func (p *Producer) Run(ctx context.Context) error {
	keepRunning(ctx, p.warn, p.produce)
	return nil
}

func tuneProducer(config *sarama.Config) {
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Timeout = answerTimeout
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Return.Successes = true
	// Without a delay the first message of a batch would be a request of its own.
	config.Producer.Flush.Frequency = time.Millisecond
}

// produce sends batches until the first failure. An idempotent producer that has
// given up on a message may never agree with the broker on sequence numbers again,
// so it is replaced. The new one may repeat a message, which the store ignores.
func (p *Producer) produce(ctx context.Context, healthy func()) error {
	cl, err := connect(ctx, p.cfg, tuneProducer)
	if err != nil {
		return err
	}
	defer cl.close()
	defer context.AfterFunc(ctx, cl.closeSockets)()
	producer, err := sarama.NewAsyncProducerFromClient(cl.Client)
	if err != nil {
		return err
	}
	defer discard(producer)
	for {
		if len(p.batch) == 0 {
			p.batch, err = p.batches.Next(ctx)
			if err != nil {
				return err
			}
		}
		partitions, err := cl.WritablePartitions(p.cfg.Topic)
		if err != nil {
			return err
		}
		if len(partitions) == 0 {
			return sarama.ErrLeaderNotAvailable
		}
		if err := p.send(ctx, producer, p.stripeMessages(partitions)); err != nil {
			return err
		}
		p.batch = nil
		healthy()
	}
}

// discard closes a producer without waiting, because it may be stuck. Sarama
// finishes closing only if someone reads its remaining results.
func discard(producer sarama.AsyncProducer) {
	producer.AsyncClose()
	go drain(producer.Successes())
	go drain(producer.Errors())
}

func drain[T any](results <-chan T) {
	for range results { //nolint:revive // Reading is the whole job.
	}
}

// stripeMessages encodes the batch's unacknowledged items. They have no key, because the
// store needs no order and a key would tie a hot coupon to one partition.
func (p *Producer) stripeMessages(partitions []int32) []*sarama.ProducerMessage {
	messages := make([]*sarama.ProducerMessage, 0, len(p.batch))
	rows := stripeRows
	for i, waiting := range p.batch {
		if waiting.Entry == nil {
			continue
		}
		if rows >= stripeRows {
			p.stripe++
			rows = 0
		}
		rows += len(waiting.Entry.Users)
		messages = append(messages, &sarama.ProducerMessage{
			Topic: p.cfg.Topic, Partition: partitions[p.stripe%uint(len(partitions))],
			Value: sarama.ByteEncoder(Encode(p.cfg.Deployment, waiting.Entry)), Metadata: &p.batch[i],
		})
	}
	return messages
}

// send returns nil once every message is acknowledged.
func (p *Producer) send(ctx context.Context, producer sarama.AsyncProducer, messages []*sarama.ProducerMessage) error {
	stuck := time.NewTimer(ackTimeout)
	defer stuck.Stop()
	for unacknowledged := len(messages); unacknowledged > 0; {
		// Once every message is sent, input stays nil, which turns its case off.
		var (
			input chan<- *sarama.ProducerMessage
			next  *sarama.ProducerMessage
		)
		if len(messages) > 0 {
			input, next = producer.Input(), messages[0]
		}
		select {
		case input <- next:
			messages = messages[1:]
		case acknowledged := <-producer.Successes():
			sent := acknowledged.Metadata.(*queue.Item)
			sent.Done(false)
			*sent = queue.Item{}
			unacknowledged--
			stuck.Reset(ackTimeout)
		case failure := <-producer.Errors():
			return failure.Err
		case <-stuck.C:
			return errSilent
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
