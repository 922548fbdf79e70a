package kafka

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	// sessionTimeout is the least that a broker allows by default. A killed writer
	// keeps its partitions for this long.
	sessionTimeout    = 6 * time.Second
	heartbeatInterval = 500 * time.Millisecond
	rebalanceTimeout  = 10 * time.Second
	commitInterval    = 50 * time.Millisecond
	// A fetch waits up to fetchWait for fetchBytes, which keeps requests few and
	// transactions large. Commits share its connection, and wait behind it.
	fetchWait  = 50 * time.Millisecond
	fetchBytes = 128 << 10
	// leaveTimeout is for the last commit and for leaving the group.
	leaveTimeout = 2 * time.Second
)

// ParkFunc keeps a message that cannot be written as a dead letter. Source is
// "topic/partition/offset", and a message may be parked more than once. It outlasts
// outages, and fails only when ctx ends.
type ParkFunc func(ctx context.Context, source string, payload []byte, reason string) error

// Consumer is one member of the group that writes the topic to the store.
type Consumer struct {
	cfg     Config
	writers int
	writer  issuance.Writer
	park    ParkFunc
	log     *slog.Logger
	warn    func(error)
}

// NewConsumer returns a consumer that makes at most writers calls of w at a time. It
// checks that Kafka answers, and creates the topic if it is missing. Only Run holds
// connections.
func NewConsumer(ctx context.Context, cfg Config, writers int, w issuance.Writer, park ParkFunc, log *slog.Logger) (*Consumer, error) {
	if err := checkTopic(ctx, cfg); err != nil {
		return nil, err
	}
	return &Consumer{
		cfg: cfg, writers: max(writers, 1), writer: w, park: park, log: log,
		warn: warner(log, cfg, "cannot read from Kafka; retrying"),
	}, nil
}

// Run writes until ctx ends, through any outage. It then commits the offsets of what
// was written, leaves the group and returns nil.
func (c *Consumer) Run(ctx context.Context) error {
	keepRunning(ctx, c.warn, c.consume)
	return nil
}

func tuneConsumer(config *sarama.Config) {
	consumer := &config.Consumer
	consumer.Return.Errors = true
	consumer.Retry.Backoff = 2 * retryPause
	consumer.MaxWaitTime, consumer.Fetch.Min = fetchWait, fetchBytes
	consumer.Offsets.Initial = sarama.OffsetOldest
	consumer.Offsets.AutoCommit.Interval = commitInterval
	consumer.Group.Session.Timeout = sessionTimeout
	consumer.Group.Heartbeat.Interval = heartbeatInterval
	consumer.Group.Rebalance.Timeout = rebalanceTimeout
	consumer.Group.Rebalance.Retry.Backoff = 2 * retryPause
}

// consume is a member of the group until the first failure to join it.
func (c *Consumer) consume(ctx context.Context, healthy func()) error {
	cl, err := connect(ctx, c.cfg, tuneConsumer)
	if err != nil {
		return err
	}
	defer cl.close()
	closeSocketsSoon := func() { time.AfterFunc(leaveTimeout, cl.closeSockets) }
	defer context.AfterFunc(ctx, closeSocketsSoon)()

	group, err := sarama.NewConsumerGroupFromClient(c.cfg.Group, cl.Client)
	if err != nil {
		return err
	}
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for err := range group.Errors() {
			if ctx.Err() == nil {
				c.warn(err)
			}
		}
	})
	defer func() {
		closeSocketsSoon()
		_ = group.Close() // A member that could not leave times out.
		reporter.Wait()
	}()

	for {
		// Consume returns at each rebalance.
		if err := group.Consume(ctx, []string{c.cfg.Topic}, &session{Consumer: c}); err != nil {
			return err
		}
		healthy()
		// It also returns nil, and at once, when a partition cannot be read.
		if err := pace.Sleep(ctx, retryPause); err != nil {
			return err
		}
	}
}
