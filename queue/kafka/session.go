package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"coupond/internal/pace"
	"coupond/issuance"
)

// readAhead is how many decoded messages may wait for a writer.
const readAhead = 256

// delivery is a message that has been read. Its entry is nil if it was parked.
type delivery struct {
	entry     *issuance.Entry
	partition int32
	offset    int64
}

func (d delivery) size() int {
	if d.entry == nil {
		return 0
	}
	return d.entry.Size()
}

// batch is the messages of one write, from any of the session's partitions.
type batch struct {
	entries []*issuance.Entry
	// next is the offset that follows the batch in each of its partitions.
	next map[int32]int64
	// Marking an offset tells Kafka that everything before it is written. So batches
	// are marked in order: each waits for previousMarked to close, then closes marked.
	previousMarked <-chan struct{}
	marked         chan struct{}
}

// session writes the partitions that a member holds from one rebalance to the next.
// Whatever it has not marked by its end is read again.
type session struct {
	*Consumer
	// ctx ends with the session, or when a write fails.
	ctx        context.Context
	running    *errgroup.Group
	deliveries chan delivery

	// gathering lets one writer fill its batch at a time, which keeps batches large
	// and in the order of their offsets. It guards the fields below.
	gathering  sync.Mutex
	batches    pace.Gatherer[delivery]
	lastMarked chan struct{}
}

// Setup implements [sarama.ConsumerGroupHandler].
func (s *session) Setup(member sarama.ConsumerGroupSession) error {
	s.log.Info("joined the Kafka group", "group", s.cfg.Group, "partitions", member.Claims()[s.cfg.Topic])
	s.deliveries = make(chan delivery, readAhead)
	s.batches = pace.Gatherer[delivery]{From: s.deliveries, Size: delivery.size, Limit: issuance.WriteRows, Linger: linger}
	s.lastMarked = make(chan struct{})
	close(s.lastMarked)
	s.running, s.ctx = errgroup.WithContext(member.Context())
	for range s.writers {
		s.running.Go(func() error { return s.write(member) })
	}
	return nil
}

// Cleanup implements [sarama.ConsumerGroupHandler]. The last commit follows it.
func (s *session) Cleanup(sarama.ConsumerGroupSession) error {
	if err := s.running.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// ConsumeClaim implements [sarama.ConsumerGroupHandler] for one partition.
func (s *session) ConsumeClaim(member sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	if claim.InitialOffset() == sarama.OffsetOldest {
		// If the log has lost its tail, the group's offset is beyond the end and
		// reading starts over. Marks never lower an offset, so this has to.
		member.ResetOffset(claim.Topic(), claim.Partition(), 0, "")
	}
	for {
		select {
		case m, open := <-claim.Messages():
			if !open {
				return nil
			}
			// Going on after a message that was not delivered would mark past it.
			err := s.deliver(m)
			if s.ctx.Err() != nil {
				return nil
			}
			if err != nil {
				return err
			}
		case <-s.ctx.Done():
			return nil
		}
	}
}

func (s *session) deliver(m *sarama.ConsumerMessage) error {
	entry, refusal := Decode(s.cfg.Deployment, m.Value)
	if refusal != nil {
		source := fmt.Sprintf("%s/%d/%d", m.Topic, m.Partition, m.Offset)
		// A message may have no value at all. The copy makes that empty, and not NULL, in SQL.
		if err := s.park(s.ctx, source, append([]byte{}, m.Value...), refusal.Error()); err != nil {
			return fmt.Errorf("park %s: %w", source, err)
		}
	}
	select {
	case s.deliveries <- delivery{entry, m.Partition, m.Offset}:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

// write runs one writer. It always returns an error, which stops the others.
func (s *session) write(member sarama.ConsumerGroupSession) error {
	for {
		b, err := s.gather()
		if err != nil {
			return err
		}
		if len(b.entries) > 0 {
			// Stored or parked, an entry need not be read again, so the results do not matter.
			if _, err := s.writer.Write(s.ctx, b.entries); err != nil {
				return cmp.Or(s.ctx.Err(), err)
			}
		}
		// Even when the session is ending, a batch is marked if those before it are.
		select {
		case <-b.previousMarked:
		case <-s.ctx.Done():
			if !isClosed(b.previousMarked) {
				return s.ctx.Err()
			}
		}
		for partition, offset := range b.next {
			member.MarkOffset(s.cfg.Topic, partition, offset, "")
		}
		close(b.marked)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// gather waits for one message and adds those that follow it.
func (s *session) gather() (*batch, error) {
	s.gathering.Lock()
	defer s.gathering.Unlock()
	deliveries, err := s.batches.Next(s.ctx)
	if err != nil {
		return nil, s.ctx.Err()
	}
	b := &batch{next: map[int32]int64{}, previousMarked: s.lastMarked, marked: make(chan struct{})}
	s.lastMarked = b.marked
	for _, d := range deliveries {
		b.next[d.partition] = d.offset + 1
		if d.entry != nil {
			b.entries = append(b.entries, d.entry)
		}
	}
	return b, nil
}
