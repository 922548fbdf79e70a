package kafka

import (
	"errors"
	"maps"

	"github.com/IBM/sarama"
)

// span is what the group has yet to write of a partition: the offsets from next up
// to, but without, end.
type span struct{ next, end int64 }

// progress has a span for each partition, and none if the topic is missing.
type progress map[int32]span

// behind counts the unwritten messages that lie before the ends of goal.
func (p progress) behind(goal progress) (messages int64) {
	for partition, now := range p {
		messages += max(0, goal[partition].end-now.next)
	}
	return messages
}

// offsets has an offset for each partition.
type offsets map[int32]int64

// progress fails unless it has an answer for every partition.
func (cl *client) progress() (progress, error) {
	partitions, err := cl.partitions()
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The committed offsets are read before the log's ends. Offsets only rise, so one
	// beyond its end then means that the log has lost its tail.
	committed, err := cl.committed(partitions)
	if err != nil {
		return nil, err
	}
	oldest, err := cl.logOffsets(partitions, sarama.OffsetOldest)
	if err != nil {
		return nil, err
	}
	ends, err := cl.logOffsets(partitions, sarama.OffsetNewest)
	if err != nil {
		return nil, err
	}
	found := progress{}
	for _, partition := range partitions {
		next, end := committed[partition], ends[partition]
		// From an offset outside the log, or from none, the group starts at the oldest.
		if next < oldest[partition] || next > end {
			next = oldest[partition]
		}
		found[partition] = span{next, end}
	}
	return found, nil
}

// committed gives -1 for a partition in which the group has no offset.
func (cl *client) committed(partitions []int32) (offsets, error) {
	coordinator, err := cl.Coordinator(cl.cfg.Group)
	if err != nil {
		return nil, err
	}
	response, err := coordinator.FetchOffset(
		sarama.NewOffsetFetchRequest(cl.Config().Version, cl.cfg.Group, map[string][]int32{cl.cfg.Topic: partitions}))
	if err != nil {
		return nil, err
	}
	if err := response.GroupError(); !errors.Is(err, sarama.ErrNoError) {
		return nil, err
	}
	found := offsets{}
	for _, partition := range partitions {
		block := response.GetBlock(cl.cfg.Topic, partition)
		if block == nil {
			return nil, sarama.ErrIncompleteResponse
		}
		if !errors.Is(block.Err, sarama.ErrNoError) {
			return nil, block.Err
		}
		found[partition] = block.Offset
	}
	return found, nil
}

// logOffsets asks each leader once for one edge of its partitions' logs.
func (cl *client) logOffsets(partitions []int32, edge int64) (offsets, error) {
	led := map[*sarama.Broker][]int32{}
	for _, partition := range partitions {
		leader, err := cl.Leader(cl.cfg.Topic, partition)
		if err != nil {
			return nil, err
		}
		led[leader] = append(led[leader], partition)
	}
	found := offsets{}
	for leader, partitions := range led {
		part, err := cl.leaderOffsets(leader, partitions, edge)
		if err != nil {
			return nil, err
		}
		maps.Copy(found, part)
	}
	return found, nil
}

func (cl *client) leaderOffsets(leader *sarama.Broker, partitions []int32, edge int64) (offsets, error) {
	request := sarama.NewOffsetRequest(cl.Config().Version)
	for _, partition := range partitions {
		request.AddBlock(cl.cfg.Topic, partition, edge, 1)
	}
	response, err := leader.GetAvailableOffsets(request)
	if err != nil {
		return nil, err
	}
	found := offsets{}
	for _, partition := range partitions {
		block := response.GetBlock(cl.cfg.Topic, partition)
		if block == nil {
			return nil, sarama.ErrIncompleteResponse
		}
		if !errors.Is(block.Err, sarama.ErrNoError) {
			return nil, block.Err
		}
		if block.Offset < 0 {
			return nil, sarama.ErrOffsetNotAvailable
		}
		found[partition] = block.Offset
	}
	return found, nil
}
