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
	// wantedReplicas is what a topic gets if there are brokers enough.
	wantedReplicas = 3
	minInSync      = "min.insync.replicas"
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
		// The longer limit lets createTopic give its own reason for giving up.
		_, err = within(ctx, createTimeout+answerTimeout, func() ([]int32, error) { return cl.createTopic(ctx) })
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
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	// For some seconds the cluster goes on naming a broker that has died.
	isBrokerGone := func(err error) bool {
		return !errors.As(err, new(*sarama.TopicError)) || errors.Is(err, sarama.ErrNotController)
	}
	_, err := pace.Retry(ctx, func() (*sarama.CreatableTopicResult, error) {
		// A dry run that leaves everything to the cluster shows its defaults.
		defaults, err := cl.requestTopic(newTopicDetail(cl.cfg.Partitions), true)
		if err != nil {
			return nil, err
		}
		return cl.requestTopic(strengthened(defaults, cl.cfg.Partitions, len(cl.Brokers())), false)
	}, isBrokerGone)
	if errors.Is(err, sarama.ErrInvalidReplicationFactor) {
		err = fmt.Errorf("%w (start the missing brokers, or create the topic yourself)", err)
	}
	if err != nil && !errors.Is(err, sarama.ErrTopicAlreadyExists) {
		return nil, fmt.Errorf("create topic %s: %w", cl.cfg.Topic, err)
	}
	// The brokers learn of a new topic one by one.
	return pace.Retry(ctx, cl.partitions, func(error) bool { return true })
}

// requestTopic is sarama's ClusterAdmin.CreateTopic, except that it returns the
// settings that the topic got.
func (cl *client) requestTopic(detail *sarama.TopicDetail, dryRun bool) (*sarama.CreatableTopicResult, error) {
	controller, err := cl.Controller()
	if err != nil {
		return nil, err
	}
	config, topic := cl.Config(), cl.cfg.Topic
	request := sarama.NewCreateTopicsRequest(config.Version, map[string]*sarama.TopicDetail{topic: detail}, config.Admin.Timeout, dryRun)
	response, err := controller.CreateTopics(request)
	if err != nil {
		// The next try connects afresh, to whichever broker the cluster names by then.
		// The refresh reports the missing topic, which is no news.
		_, _ = controller.Close(), cl.RefreshMetadata(topic)
		return nil, err
	}
	switch failure := response.TopicErrors[topic]; {
	case failure == nil:
		return nil, sarama.ErrIncompleteResponse
	case !errors.Is(failure.Err, sarama.ErrNoError):
		return nil, failure
	}
	return response.TopicResults[topic], nil
}

// newTopicDetail leaves replication to the cluster's defaults.
func newTopicDetail(partitions int) *sarama.TopicDetail {
	return &sarama.TopicDetail{
		NumPartitions: int32(partitions), ReplicationFactor: -1,
		ConfigEntries: map[string]*string{"cleanup.policy": new("delete")},
	}
}

// strengthened raises the cluster's defaults, which are one replica on a stock Kafka,
// so that the topic outlives the loss of a broker. It never lowers them, and so leaves
// them alone if the account may not see them.
func strengthened(defaults *sarama.CreatableTopicResult, partitions, liveBrokers int) *sarama.TopicDetail {
	detail := newTopicDetail(partitions)
	if defaults == nil || defaults.Configs[minInSync] == nil || defaults.Configs[minInSync].Value == nil {
		return detail
	}
	inSync, err := strconv.Atoi(*defaults.Configs[minInSync].Value)
	if err != nil {
		return detail
	}
	replicas := max(int(defaults.ReplicationFactor), min(liveBrokers, wantedReplicas))
	inSync = max(inSync, min(replicas, wantedReplicas)-1)
	detail.ReplicationFactor = int16(replicas)
	// A topic that wants more in-sync replicas than it has takes no message.
	detail.ConfigEntries[minInSync] = new(strconv.Itoa(min(inSync, replicas)))
	return detail
}
