package kafka

import (
	"strconv"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestATopicMadeWhileABrokerIsDownIsAsStrongAsTheClustersDefault(t *testing.T) {
	t.Parallel()
	cluster := testbed.KafkaClusterFor(t, testbed.KafkaOptions{})
	r := newRig(t)
	r.cfg.Brokers = strings.Split(cluster.Addrs(), ",")
	cluster.Brokers[2].Kill()
	require.NoError(t, checkTopic(t.Context(), Config{Brokers: r.cfg.Brokers, Partitions: 1}.For("before-the-cluster-notices")))
	require.NoError(t, cluster.Settle(t.Context()))

	r.produce()
	r.consume(r.store)
	r.put(10, 3)
	r.requireWritten()

	admin, err := sarama.NewClusterAdmin(r.cfg.Brokers, sarama.NewConfig())
	require.NoError(t, err)
	defer admin.Close()
	topics, err := admin.ListTopics()
	require.NoError(t, err)
	assert.EqualValues(t, 3, topics[r.cfg.Topic].ReplicationFactor)
	assert.Equal(t, new("2"), topics[r.cfg.Topic].ConfigEntries["min.insync.replicas"])
}

func TestAnAccountThatMayNotSeeTheDefaultsStillCreatesTheTopic(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.grant(sarama.AclOperationCreate)
	r.secure("plain")
	require.NoError(t, checkTopic(t.Context(), r.cfg))
}

func TestDefaultsAreRaisedAndNeverLowered(t *testing.T) {
	type strength struct{ replicas, inSync int }
	for _, row := range []struct {
		defaults    strength
		liveBrokers int
		want        strength
	}{
		{strength{1, 1}, 1, strength{1, 1}},
		{strength{1, 1}, 2, strength{2, 1}},
		{strength{1, 1}, 5, strength{3, 2}},
		{strength{3, 1}, 2, strength{3, 2}},
		{strength{5, 4}, 5, strength{5, 4}},
		{strength{1, 2}, 1, strength{1, 1}},
	} {
		detail := strengthened(&sarama.CreatableTopicResult{
			ReplicationFactor: int16(row.defaults.replicas),
			Configs:           map[string]*sarama.CreatableTopicConfigs{minInSync: {Value: new(strconv.Itoa(row.defaults.inSync))}},
		}, 6, row.liveBrokers)
		assert.EqualValues(t, row.want.replicas, detail.ReplicationFactor, row)
		assert.Equal(t, strconv.Itoa(row.want.inSync), *detail.ConfigEntries[minInSync], row)
	}
	assert.Equal(t, newTopicDetail(6), strengthened(&sarama.CreatableTopicResult{ReplicationFactor: -1}, 6, 3), "hidden defaults")
}
