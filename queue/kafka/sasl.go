package kafka

import (
	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

// mechanisms holds the values of --kafka-sasl.
var mechanisms = map[string]struct {
	name sarama.SASLMechanism
	hash scram.HashGeneratorFcn
}{
	"plain":         {name: sarama.SASLTypePlaintext},
	"scram-sha-256": {sarama.SASLTypeSCRAMSHA256, scram.SHA256},
	"scram-sha-512": {sarama.SASLTypeSCRAMSHA512, scram.SHA512},
}

func (c Config) signIn(config *sarama.Config) {
	mechanism := mechanisms[c.SASL]
	sasl := &config.Net.SASL
	sasl.Enable = c.SASL != ""
	sasl.Mechanism = mechanism.name
	sasl.User, sasl.Password = c.User, c.Password
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: mechanism.hash} }
}

type scramClient struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

// Begin skips SASLprep, as the broker does. SASLprep's errors also quote the password.
func (s *scramClient) Begin(user, password, authorizationID string) error {
	client, err := s.hash.NewClientUnprepped(user, password, authorizationID)
	if err != nil {
		return err
	}
	s.ClientConversation = client.NewConversation()
	return nil
}
