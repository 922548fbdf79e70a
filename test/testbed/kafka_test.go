package testbed_test

import (
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestKafka(t *testing.T) {
	k := testbed.KafkaFor(t, testbed.KafkaOptions{SASL: true, Proxies: 1})
	advertised := func(addr string, config *sarama.Config) (string, error) {
		config.Metadata.Retry.Max = 0
		client, err := sarama.NewClient([]string{addr}, config)
		if err != nil {
			return "", err
		}
		defer client.Close()
		return client.Brokers()[0].Addr(), nil
	}

	t.Run("keeps the clients of a proxy behind it", func(t *testing.T) {
		addr, err := advertised(k.Proxies[0].Addr, sarama.NewConfig())
		require.NoError(t, err)
		require.Equal(t, k.Proxies[0].Addr, addr)
	})

	t.Run("checks passwords over TLS", func(t *testing.T) {
		config := sarama.NewConfig()
		config.Net.TLS.Enable, config.Net.TLS.Config = true, k.TLSConfig()
		config.Net.SASL.Enable, config.Net.SASL.User, config.Net.SASL.Password = true, testbed.KafkaUser, testbed.KafkaPassword
		_, err := advertised(k.SASLAddr, config)
		require.NoError(t, err)

		config.Net.SASL.Password = "wrong"
		_, err = advertised(k.SASLAddr, config)
		require.ErrorIs(t, err, sarama.ErrSASLAuthenticationFailed)
	})

	t.Run("keeps a topic through a kill", func(t *testing.T) {
		admin := func() sarama.ClusterAdmin {
			admin, err := sarama.NewClusterAdmin([]string{k.Addr}, sarama.NewConfig())
			require.NoError(t, err)
			t.Cleanup(func() { _ = admin.Close() })
			return admin
		}
		detail := &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}
		require.NoError(t, admin().CreateTopic("kept", detail, false))
		require.NoError(t, k.Restart())
		require.ErrorIs(t, admin().CreateTopic("kept", detail, false), sarama.ErrTopicAlreadyExists)
	})
}
