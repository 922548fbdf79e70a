package upgrade

import (
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// savedTopic is the content of a topic, and how far its group had got.
type savedTopic struct {
	Name       string           `json:"name"`
	Group      string           `json:"group"`
	Partitions []savedPartition `json:"partitions"`
}

type savedPartition struct {
	Committed int64    `json:"committed"`
	Messages  []string `json:"messages"`
}

// topic is a deployment's topic and group on its broker.
type topic struct {
	t           *testing.T
	client      sarama.Client
	admin       sarama.ClusterAdmin
	name, group string
}

// startBroker gives the deployment a broker of its own, since a fixture's topic has a fixed name.
func (d *deployment) startBroker() {
	d.broker = testbed.KafkaFor(d.t, testbed.KafkaOptions{})
}

func (d *deployment) viaKafka(more ...string) []string {
	return append([]string{"--queue", "kafka", "--kafka-brokers", d.broker.Addr}, more...)
}

func (d *deployment) connectToBroker() *topic {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	// A new broker takes a while to lead a new topic, or a new group.
	config.Metadata.Retry.Max = int(patience / config.Metadata.Retry.Backoff)
	config.Producer.Retry.Max = int(patience / config.Producer.Retry.Backoff)
	client, err := sarama.NewClient([]string{d.broker.Addr}, config)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = client.Close() })
	admin, err := sarama.NewClusterAdminFromClient(client)
	require.NoError(d.t, err)
	return &topic{t: d.t, client: client, admin: admin}
}

// findTopic looks up the topic that an instance has created, and its group as the manual names it.
func (d *deployment) findTopic() {
	d.topic = d.connectToBroker()
	names, err := d.topic.client.Topics()
	require.NoError(d.t, err)
	for _, name := range names {
		if stem, ok := strings.CutSuffix(name, "-issuances"); ok {
			d.topic.name = name
			d.topic.group = stem + "-writers"
		}
	}
	require.NotEmpty(d.t, d.topic.name, "among %v", names)
}

func (d *deployment) saveTopic(f fixture) {
	k := d.topic
	saved := savedTopic{Name: k.name, Group: k.group}
	for partition, at := range k.offsets(d.t) {
		saved.Partitions = append(saved.Partitions, savedPartition{at.committed, k.read(int32(partition), at.end)})
	}
	writeFile(d.t, f.file(topicFile), []byte(indented(d.t, saved)+"\n"))
}

func (d *deployment) loadTopic(f fixture) {
	t := d.t
	saved := fromJSON[savedTopic](t, readFile(t, f.file(topicFile)))
	d.startBroker()
	k := d.connectToBroker()
	k.name, k.group = saved.Name, saved.Group
	d.topic = k

	detail := &sarama.TopicDetail{NumPartitions: int32(len(saved.Partitions)), ReplicationFactor: 1}
	require.NoError(t, k.admin.CreateTopic(k.name, detail, false))
	for i, partition := range saved.Partitions {
		for _, message := range partition.Messages {
			k.produce(int32(i), message)
		}
		k.commit(int32(i), partition.Committed)
	}
}

func (k *topic) produce(partition int32, message string) {
	producer, err := sarama.NewSyncProducerFromClient(k.client)
	require.NoError(k.t, err)
	defer producer.Close()
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: k.name, Partition: partition, Value: sarama.StringEncoder(message)})
	require.NoError(k.t, err)
}

func (k *topic) commit(partition int32, offset int64) {
	group, err := sarama.NewOffsetManagerFromClient(k.group, k.client)
	require.NoError(k.t, err)
	manager, err := group.ManagePartition(k.name, partition)
	require.NoError(k.t, err)
	manager.MarkOffset(offset, "")
	group.Commit()
	require.NoError(k.t, group.Close())
	require.Equal(k.t, offset, k.offsets(k.t)[partition].committed)
}

// read returns the first messages of a partition.
func (k *topic) read(partition int32, count int64) (messages []string) {
	consumer, err := sarama.NewConsumerFromClient(k.client)
	require.NoError(k.t, err)
	defer consumer.Close()
	reader, err := consumer.ConsumePartition(k.name, partition, sarama.OffsetOldest)
	require.NoError(k.t, err)
	defer reader.Close()
	for range count {
		select {
		case message := <-reader.Messages():
			messages = append(messages, string(message.Value))
		case <-time.After(patience):
			k.t.Fatalf("partition %d gave %d of %d messages", partition, len(messages), count)
		}
	}
	return messages
}

type offsets struct{ committed, end int64 }

// offsets has an element for each partition.
func (k *topic) offsets(t require.TestingT) []offsets {
	partitions, err := k.client.Partitions(k.name)
	require.NoError(t, err)
	group, err := k.admin.ListConsumerGroupOffsets(k.group, map[string][]int32{k.name: partitions})
	require.NoError(t, err)
	all := make([]offsets, len(partitions))
	for _, partition := range partitions {
		end, err := k.client.GetOffset(k.name, partition, sarama.OffsetNewest)
		require.NoError(t, err)
		all[partition] = offsets{committed: max(group.GetBlock(k.name, partition).Offset, 0), end: end}
	}
	return all
}

func (k *topic) requireWritten(t require.TestingT) {
	for partition, at := range k.offsets(t) {
		require.Equal(t, at.end, at.committed, "the committed offset of partition %d", partition)
	}
}
