// Package kafka carries entries to the store through an Apache Kafka topic. A
// [Producer] is the [issuance.Queue], a [Consumer] is one member of the group that
// writes from the topic, and a [Watcher] tells how far that group has come.
package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
)

// maxPartitions is far above what one table can use, and catches a slipped digit.
const maxPartitions = 1000

// topicName is Kafka's own rule.
var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Config says where the topic is and how to sign in. Its flags take the prefix "kafka-".
type Config struct {
	Brokers    []string `help:"Kafka brokers, comma-separated." placeholder:"HOST:PORT"`
	Topic      string   `help:"Topic of the issuances. The default carries the deployment ID." placeholder:"NAME"`
	Group      string   `help:"Consumer group of the writers. The default carries the deployment ID." placeholder:"NAME"`
	Partitions int      `help:"Partitions of the topic, if coupond creates it." default:"6"`
	TLS        bool     `help:"Reach the brokers over TLS."`
	CA         string   `help:"PEM file of the authority that signed the brokers' certificates. Turns TLS on." placeholder:"FILE"`
	SASL       string   `help:"SASL mechanism: plain, scram-sha-256 or scram-sha-512." enum:",plain,scram-sha-256,scram-sha-512" default:"" placeholder:"MECHANISM"`
	User       string   `help:"SASL user." placeholder:"NAME"`
	Password   string   `help:"SASL password. Prefer the environment variable." placeholder:"SECRET"`

	// Deployment is the store's ID. A message that carries another is parked.
	Deployment string `kong:"-"`
}

// For returns the configuration of one deployment, with a topic and a group of its
// own unless they were named.
func (c Config) For(deployment string) Config {
	c.Deployment = deployment
	c.Topic = cmp.Or(c.Topic, "coupond-"+deployment+"-issuances")
	c.Group = cmp.Or(c.Group, "coupond-"+deployment+"-writers")
	return c
}

// Check returns the first mistake in the flags. It does not reach Kafka.
func (c Config) Check() error {
	if len(c.Brokers) == 0 {
		return errors.New("--kafka-brokers is required, such as localhost:9092")
	}
	for i, broker := range c.Brokers {
		if !isHostPort(broker) {
			// The value is left out because it may be a URL with a password.
			return fmt.Errorf("--kafka-brokers: address %d must be HOST:PORT, such as localhost:9092", i+1)
		}
	}
	_, known := mechanisms[c.SASL]
	switch {
	case c.Topic != "" && (!topicName.MatchString(c.Topic) || c.Topic == "." || c.Topic == ".."):
		return errors.New("--kafka-topic must be a name of up to 249 ASCII letters, digits, dots, hyphens and underscores")
	case c.Partitions < 1 || c.Partitions > maxPartitions:
		return fmt.Errorf("--kafka-partitions must be from 1 to %d", maxPartitions)
	case c.SASL == "" && (c.User != "" || c.Password != ""):
		return errors.New("--kafka-user and --kafka-password need --kafka-sasl")
	case c.SASL != "" && !known:
		return errors.New("--kafka-sasl must be plain, scram-sha-256 or scram-sha-512")
	case c.SASL != "" && (c.User == "" || c.Password == ""):
		return errors.New("--kafka-sasl needs --kafka-user and --kafka-password")
	}
	_, err := c.tlsConfig()
	return err
}

var hostName = regexp.MustCompile(`^[\w.:%-]+$`)

func isHostPort(address string) bool {
	host, port, splitErr := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil && number > 0 && hostName.MatchString(host)
}

// tlsConfig returns nil when TLS is off.
func (c Config) tlsConfig() (*tls.Config, error) {
	if !c.TLS && c.CA == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		pem, err := os.ReadFile(c.CA)
		if err != nil {
			return nil, fmt.Errorf("--kafka-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--kafka-ca: %q holds no PEM certificate", c.CA)
		}
	}
	return config, nil
}
