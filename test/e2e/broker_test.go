package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

var shared struct {
	once   sync.Once
	broker *testbed.Kafka
	err    error
}

// sharedBroker returns the broker of the tests that leave it running.
func sharedBroker(t *testing.T) *testbed.Kafka {
	t.Helper()
	shared.once.Do(func() {
		shared.broker, shared.err = testbed.StartKafka(context.WithoutCancel(t.Context()), testbed.KafkaOptions{SASL: true, Proxies: 1})
	})
	require.NoError(t, shared.err)
	return shared.broker
}

func closeSharedBroker() {
	if shared.broker != nil {
		shared.broker.Close()
	}
}

func viaKafka(broker string, more ...string) []string {
	return append([]string{"--queue", "kafka", "--kafka-brokers", broker}, more...)
}

// produceOnly starts an instance whose wins stay in the shared broker.
func (d *deployment) produceOnly() *instance {
	d.t.Helper()
	return d.serve(viaKafka(sharedBroker(d.t).Addr, "--no-kafka-write")...)
}

// write starts `coupond write` on the shared broker.
func (d *deployment) write(flags ...string) *testbed.Process {
	t := d.t
	t.Helper()
	args := slices.Concat([]string{"write", "--kafka-brokers", sharedBroker(t).Addr}, d.flags, flags)
	writer := testbed.ProcessFor(t, testbed.Command{Path: binary(t), Args: args})
	until(t, func() bool {
		return strings.Contains(writer.Log(), `"msg":"writing"`) || !writer.Running()
	})
	require.True(t, writer.Running())
	return writer
}

// topic is a deployment's topic and group on the shared broker, under the names
// that the manual gives.
type topic struct {
	t                       *testing.T
	client                  sarama.Client
	admin                   sarama.ClusterAdmin
	deployment, name, group string
	partitions              []int32
}

func (d *deployment) topic() *topic {
	t := d.t
	t.Helper()
	config := sarama.NewConfig()
	config.Producer.Return.Successes, config.Producer.Partitioner = true, sarama.NewRoundRobinPartitioner
	k := &topic{t: t, client: must(sarama.NewClient([]string{sharedBroker(t).Addr}, config))(t)}
	t.Cleanup(func() { _ = k.client.Close() })
	require.NoError(t, d.db.GetContext(t.Context(), &k.deployment, "SELECT id FROM deployment"))
	k.name, k.group = "coupond-"+k.deployment+"-issuances", "coupond-"+k.deployment+"-writers"
	k.admin, k.partitions = must(sarama.NewClusterAdminFromClient(k.client))(t), must(k.client.Partitions(k.name))(t)
	return k
}

// offsets counts the topic's messages, and those whose offset the group has committed.
func (k *topic) offsets(t require.TestingT) (messages, committed int64) {
	group, err := k.admin.ListConsumerGroupOffsets(k.group, map[string][]int32{k.name: k.partitions})
	require.NoError(t, err)
	for _, partition := range k.partitions {
		end, err := k.client.GetOffset(k.name, partition, sarama.OffsetNewest)
		require.NoError(t, err)
		messages, committed = messages+end, committed+max(group.GetBlock(k.name, partition).Offset, 0)
	}
	return messages, committed
}

func (k *topic) awaitWritten() {
	k.t.Helper()
	eventually(k.t, func(t *assert.CollectT) {
		messages, committed := k.offsets(t)
		assert.Positive(t, messages, "an empty topic would pass for a written one")
		assert.Equal(t, messages, committed, "committed offsets")
	})
}

// awaitMembers waits until the group has settled on a number of writers.
func (k *topic) awaitMembers(n int) {
	k.t.Helper()
	eventually(k.t, func(t *assert.CollectT) {
		groups, err := k.admin.DescribeConsumerGroups([]string{k.group})
		require.NoError(t, err)
		assert.Equal(t, "Stable", groups[0].State)
		assert.Len(t, groups[0].Members, n)
	})
}

// rewind sets the offsets of the group, which must be empty, to 0.
func (k *topic) rewind() {
	t := k.t
	t.Helper()
	offsets := must(sarama.NewOffsetManagerFromClient(k.group, k.client))(t)
	for _, partition := range k.partitions {
		must(offsets.ManagePartition(k.name, partition))(t).ResetOffset(0, "")
	}
	offsets.Commit()
	require.NoError(t, offsets.Close())
	_, committed := k.offsets(t)
	require.Zero(t, committed)
}

func (k *topic) produce(payload string) {
	k.t.Helper()
	producer := must(sarama.NewSyncProducerFromClient(k.client))(k.t)
	_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: k.name, Value: sarama.StringEncoder(payload)})
	require.NoError(k.t, errors.Join(err, producer.Close()))
}

// awaitProduced waits until the broker has every win of an instance.
func awaitProduced(t *testing.T, n *instance) {
	t.Helper()
	until(t, func() bool { return n.metric("coupond_queue_depth") == 0 })
}
