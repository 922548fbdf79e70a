package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/IBM/sarama"
)

const kafkaBrokers = 3

// kafkaClusterDefaults are the usual ones of a cluster in production, except that
// a follower that has stopped is noticed sooner.
var kafkaClusterDefaults = []string{
	"default.replication.factor=3",
	"min.insync.replicas=2",
	"offsets.topic.replication.factor=3",
	"replica.lag.time.max.ms=4000",
}

// KafkaCluster is three running brokers. The first is also the only controller, so
// it must stay up. Either of the others can be killed, paused and restarted; the
// cluster gives up on one after 4 seconds of silence.
type KafkaCluster struct {
	Brokers []*Kafka
}

// StartKafkaCluster starts three brokers with no topics. The options apply to each.
func StartKafkaCluster(ctx context.Context, options KafkaOptions) (*KafkaCluster, error) {
	if options.SASL {
		return nil, errors.New("only a lone broker can have a SASL listener")
	}
	options.Properties = slices.Concat(kafkaClusterDefaults, options.Properties)
	first, err := StartKafka(ctx, options)
	if err != nil {
		return nil, err
	}
	brokers, errs := make([]*Kafka, kafkaBrokers), make([]error, kafkaBrokers)
	brokers[0] = first
	var starts sync.WaitGroup
	for i := 1; i < kafkaBrokers; i++ {
		starts.Go(func() { brokers[i], errs[i] = startKafka(ctx, options, controllerID+i, first.controller) })
	}
	starts.Wait()

	c := &KafkaCluster{Brokers: slices.DeleteFunc(brokers, func(k *Kafka) bool { return k == nil })}
	if err = errors.Join(errs...); err == nil {
		err = c.Settle(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Addrs is a value for coupond's --kafka-brokers.
func (c *KafkaCluster) Addrs() string {
	return c.list(func(k *Kafka) string { return k.Addr })
}

// AddrsVia is Addrs for a client that stays behind Proxies[proxy] of every broker.
func (c *KafkaCluster) AddrsVia(proxy int) string {
	return c.list(func(k *Kafka) string { return k.Proxies[proxy].Addr })
}

func (c *KafkaCluster) list(addr func(*Kafka) string) string {
	var addrs []string
	for _, broker := range c.Brokers {
		addrs = append(addrs, addr(broker))
	}
	return strings.Join(addrs, ",")
}

// Settle waits until the cluster has caught up with a kill or a restart: it lists
// just the brokers that answer, and just those are each partition's in-sync replicas.
func (c *KafkaCluster) Settle(ctx context.Context) error {
	return Await(ctx, func(context.Context) error {
		var errs []error
		for _, broker := range c.Brokers {
			if broker.responsive() {
				errs = append(errs, c.settled(broker))
			}
		}
		return errors.Join(errs...)
	})
}

func (c *KafkaCluster) settled(asked *Kafka) error {
	config, broker := sarama.NewConfig(), sarama.NewBroker(asked.Addr)
	if err := broker.Open(config); err != nil {
		return err
	}
	defer broker.Close()
	metadata, err := broker.GetMetadata(sarama.NewMetadataRequest(config.Version, nil))
	if err != nil {
		return err
	}
	for i, member := range c.Brokers {
		id, up := int32(controllerID+i), member.responsive()
		if slices.ContainsFunc(metadata.Brokers, func(b *sarama.Broker) bool { return b.ID() == id }) != up {
			return fmt.Errorf("%s has old news of broker %d", asked.Addr, id)
		}
		for _, topic := range metadata.Topics {
			for _, partition := range topic.Partitions {
				if slices.Contains(partition.Replicas, id) && slices.Contains(partition.Isr, id) != up {
					return fmt.Errorf("%s/%d has the in-sync replicas %v", topic.Name, partition.ID, partition.Isr)
				}
			}
		}
	}
	return nil
}

// LogTail is the end of every broker's log.
func (c *KafkaCluster) LogTail() string {
	var logs strings.Builder
	for _, broker := range c.Brokers {
		logs.WriteString(broker.LogTail() + "\n")
	}
	return logs.String()
}

// Close kills every broker and deletes its data.
func (c *KafkaCluster) Close() {
	for _, broker := range c.Brokers {
		broker.Close()
	}
}
