package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"coupond/internal/pace"
)

const (
	maxReplicas = 3
	// createTimeout is for a new topic to be made and to reach every broker.
	createTimeout = 20 * time.Second
)

// connect returns a client on which the topic exists.
func connect(ctx context.Context, cfg Config, tune func(*sarama.Config)) (*client, error) {
	cl, err := newClient(cfg, tune)
	if err != nil {
		return nil, err
	}
	// Looking first serves an account that may use the topic but not create one.
	_, err = within(ctx, answerTimeout, cl.partitions)
	if errors.Is(err, sarama.ErrUnknownTopicOrPartition) {
		_, err = within(ctx, createTimeout, func() ([]int32, error) { return cl.createTopic(ctx) })
	}
	if err != nil {
		cl.close()
		return nil, err
	}
	return cl, nil
}

// checkTopic makes sure at start-up that Kafka can be used and that the topic exists.
func checkTopic(ctx context.Context, cfg Config) error {
	cl, err := connect(ctx, cfg, nil)
	if err != nil {
		return cfg.explain(err)
	}
	cl.close()
	return nil
}

// partitions asks the cluster afresh, and includes partitions that have no leader.
func (cl *client) partitions() ([]int32, error) {
	if err := cl.RefreshMetadata(cl.cfg.Topic); err != nil && !errors.Is(err, sarama.ErrLeaderNotAvailable) {
		return nil, err
	}
	return cl.Partitions(cl.cfg.Topic)
}

func (cl *client) createTopic(ctx context.Context) ([]int32, error) {
	admin, err := sarama.NewClusterAdminFromClient(cl.Client)
	if err != nil {
		return nil, err
	}
	err = admin.CreateTopic(cl.cfg.Topic, topicDetail(cl.cfg.Partitions, len(cl.Brokers())), false)
	if err != nil && !errors.Is(err, sarama.ErrTopicAlreadyExists) {
		return nil, fmt.Errorf("create topic %s: %w", cl.cfg.Topic, err)
	}
	// The brokers learn of a new topic one by one.
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	return pace.Retry(ctx, cl.partitions, func(error) bool { return true })
}

// topicDetail lets a cluster of two or more brokers go on without one of them.
func topicDetail(partitions, brokers int) *sarama.TopicDetail {
	replicas := min(brokers, maxReplicas)
	return &sarama.TopicDetail{
		NumPartitions:     int32(partitions),
		ReplicationFactor: int16(replicas),
		ConfigEntries: map[string]*string{
			"min.insync.replicas": new(strconv.Itoa(max(1, replicas-1))),
			"cleanup.policy":      new("delete"),
		},
	}
}
