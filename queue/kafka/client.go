package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

const (
	dialTimeout = 3 * time.Second
	// answerTimeout bounds a question that a healthy cluster answers at once.
	answerTimeout = 5 * time.Second
	// socketTimeout outlasts the longest request, which is joining a group.
	socketTimeout = rebalanceTimeout + answerTimeout
	// retryPause is between sarama's own few retries. Ours begin when those end.
	retryPause = 100 * time.Millisecond
	// metadataAge is how soon added partitions are noticed.
	metadataAge = 10 * time.Second
)

var errSilent = errors.New("no answer in time")

// client is a sarama client whose calls can be interrupted. Sarama's calls take no context, so
// closing their sockets is the only way to end a wait on a frozen broker.
type client struct {
	sarama.Client
	cfg Config
	// closeSockets also refuses new ones.
	closeSockets context.CancelFunc
}

// newClient does not connect: sockets open as they are needed. Tune may be nil.
func newClient(cfg Config, tune func(*sarama.Config)) (*client, error) {
	tlsConfig, err := cfg.tlsConfig()
	if err != nil {
		return nil, err
	}
	life, closeSockets := context.WithCancel(context.Background())
	config := sarama.NewConfig()
	config.ClientID = "coupond"
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, dialer{life}
	config.Net.ReadTimeout, config.Net.WriteTimeout = socketTimeout, socketTimeout
	config.Net.TLS.Enable, config.Net.TLS.Config = tlsConfig != nil, tlsConfig
	cfg.signIn(config)
	config.Metadata.Full = false
	config.Metadata.AllowAutoTopicCreation = false
	config.Metadata.Retry.Backoff = retryPause
	config.Metadata.RefreshFrequency = metadataAge
	if tune != nil {
		tune(config)
	}
	inner, err := sarama.NewClient(cfg.Brokers, config)
	if err != nil {
		closeSockets()
		return nil, err
	}
	return &client{Client: inner, cfg: cfg, closeSockets: closeSockets}, nil
}

func (cl *client) close() {
	cl.closeSockets()
	_ = cl.Close() // It fails only when repeated.
}

// within returns what call returns, unless ctx ends or the limit passes first. Call
// then runs on until its sockets are closed, and its result is dropped.
func within[T any](ctx context.Context, limit time.Duration, call func() (T, error)) (T, error) {
	var (
		result, none T
		ended        = make(chan error, 1)
	)
	go func() {
		var err error
		result, err = call()
		ended <- err
	}()
	select {
	case err := <-ended:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case <-time.After(limit):
		return none, errSilent
	}
}

// dialer opens sockets that close when life ends.
type dialer struct{ life context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(d.life, network, address)
	if err != nil {
		return nil, err
	}
	return socket{conn, context.AfterFunc(d.life, func() { _ = conn.Close() })}, nil
}

type socket struct {
	net.Conn
	release func() bool
}

func (s socket) Close() error {
	s.release()
	return s.Conn.Close()
}

// explain returns err as one line that names the brokers and the flags to look at.
func (c Config) explain(err error) error {
	hint := ""
	switch {
	case errors.Is(err, sarama.ErrSASLAuthenticationFailed), errors.Is(err, sarama.ErrUnsupportedSASLMechanism):
		hint = " (check --kafka-sasl, --kafka-user and --kafka-password)"
	case errors.Is(err, sarama.ErrOutOfBrokers), errors.Is(err, errSilent):
		hint = " (check --kafka-brokers, and whether they need --kafka-tls, --kafka-ca or --kafka-sasl)"
	}
	return fmt.Errorf("kafka at %s: %w%s", strings.Join(c.Brokers, ","), oneLineError{err}, hint)
}

// oneLineError flattens sarama's errors, which have a line for each broker.
type oneLineError struct{ error }

func (e oneLineError) Error() string {
	return strings.Join(strings.Fields(strings.TrimPrefix(e.error.Error(), "kafka: ")), " ")
}

func (e oneLineError) Unwrap() error { return e.error }
