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
	"coupond/queue"
)

const (
	// readAhead is how many decoded messages may wait for a writer.
	readAhead = 256
	// maxSetAside is how many issuances of locked coupons are kept in memory. At that
	// many, reading stops for every coupon.
	maxSetAside = 500_000
)

// session writes the partitions that a member holds from one rebalance to the next.
// Whatever it has not marked by its end is read again.
type session struct {
	*Consumer
	// ctx ends with the session, or when a write fails.
	ctx        context.Context
	running    *errgroup.Group
	deliveries chan queue.Item
	lanes      *queue.Lanes

	// gathering lets one writer fill its batch at a time, which keeps batches large.
	gathering sync.Mutex
	batches   pace.Gatherer[queue.Item]
}

// Setup implements [sarama.ConsumerGroupHandler].
func (s *session) Setup(member sarama.ConsumerGroupSession) error {
	s.log.Info("joined the Kafka group", "group", s.cfg.Group, "partitions", member.Claims()[s.cfg.Topic])
	s.deliveries = make(chan queue.Item, readAhead)
	s.batches = pace.Gatherer[queue.Item]{From: s.deliveries, Size: queue.Item.Size, Limit: issuance.WriteRows, Linger: linger}
	s.lanes = queue.NewLanes(s.writer)
	s.running, s.ctx = errgroup.WithContext(member.Context())
	for range s.writers {
		s.running.Go(s.write)
	}
	return nil
}

// Cleanup implements [sarama.ConsumerGroupHandler]. The last commit follows it.
func (s *session) Cleanup(sarama.ConsumerGroupSession) error {
	defer s.lanes.Wait()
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
	pending := &unwritten{mark: func(offset int64) { member.MarkOffset(claim.Topic(), claim.Partition(), offset, "") }}
	for {
		select {
		case m, open := <-claim.Messages():
			if !open {
				return nil
			}
			err := s.deliver(m, pending.add(m.Offset))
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

func (s *session) deliver(m *sarama.ConsumerMessage, written func()) error {
	entry, refusal := Decode(s.cfg.Deployment, m.Value)
	if refusal != nil {
		source := fmt.Sprintf("%s/%d/%d", m.Topic, m.Partition, m.Offset)
		// A message may have no value at all. The copy makes that empty, and not NULL, in SQL.
		if err := s.park(s.ctx, source, append([]byte{}, m.Value...), refusal.Error()); err != nil {
			return fmt.Errorf("park %s: %w", source, err)
		}
		written()
		return nil
	}
	// Stored or parked, an entry need not be read again.
	select {
	case s.deliveries <- queue.Item{Entry: entry, Done: func(bool) { written() }}:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

// write runs one writer. It always returns an error, which stops the others.
func (s *session) write() error {
	hasRoom := func() (bool, error) { return s.lanes.SetAside() < maxSetAside, nil }
	for pace.Until(s.ctx, hasRoom) == nil {
		s.gathering.Lock()
		batch, err := s.batches.Next(s.ctx)
		s.gathering.Unlock()
		if err == nil {
			err = s.lanes.Write(s.ctx, batch)
		}
		if err != nil {
			return cmp.Or(s.ctx.Err(), err)
		}
	}
	return s.ctx.Err()
}
