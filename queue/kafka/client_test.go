package kafka

import (
	"net"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// secure moves the rig to the listener with TLS and SASL.
func (r *rig) secure(mechanism string) {
	r.cfg.Brokers, r.cfg.CA = []string{shared.SASLAddr}, shared.CAFile
	r.cfg.SASL, r.cfg.User, r.cfg.Password = mechanism, testbed.KafkaUser, testbed.KafkaPassword
}

// grant gives the SASL account the least that docs/kafka.md asks for.
func (r *rig) grant(alsoOnTopic ...sarama.AclOperation) {
	_, admin := r.admin()
	allow := func(kind sarama.AclResourceType, name string, operation sarama.AclOperation) *sarama.ResourceAcls {
		return &sarama.ResourceAcls{
			Resource: sarama.Resource{ResourceType: kind, ResourceName: name, ResourcePatternType: sarama.AclPatternLiteral},
			Acls: []*sarama.Acl{{
				Principal: "User:" + testbed.KafkaUser, Host: "*", Operation: operation, PermissionType: sarama.AclPermissionAllow,
			}},
		}
	}
	grants := []*sarama.ResourceAcls{
		allow(sarama.AclResourceTopic, r.cfg.Topic, sarama.AclOperationWrite),
		allow(sarama.AclResourceTopic, r.cfg.Topic, sarama.AclOperationRead),
		allow(sarama.AclResourceGroup, r.cfg.Group, sarama.AclOperationRead),
	}
	for _, operation := range alsoOnTopic {
		grants = append(grants, allow(sarama.AclResourceTopic, r.cfg.Topic, operation))
	}
	require.NoError(r.t, admin.CreateACLs(grants))
	r.eventually(func() bool {
		found, err := admin.ListAcls(sarama.AclFilter{
			ResourceType: sarama.AclResourceGroup, ResourceName: &r.cfg.Group, ResourcePatternTypeFilter: sarama.AclPatternAny,
			Operation: sarama.AclOperationAny, PermissionType: sarama.AclPermissionAny,
		})
		return err == nil && len(found) > 0
	})
}

// requireRefusal expects a start to fail with one line that keeps the password to itself.
func (r *rig) requireRefusal(want string) {
	r.t.Helper()
	_, err := NewProducer(r.t.Context(), r.cfg, 1, r.log)
	require.ErrorContains(r.t, err, want)
	r.t.Log(err)
	assert.NotContains(r.t, err.Error(), "\n")
	if r.cfg.Password != "" {
		assert.NotContains(r.t, err.Error(), r.cfg.Password)
	}
}

func TestSASLOverTLS(t *testing.T) {
	t.Parallel()
	for mechanism := range mechanisms {
		t.Run(mechanism, func(t *testing.T) {
			r := newRig(t)
			require.NoError(t, checkTopic(t.Context(), r.cfg))
			r.grant()
			r.secure(mechanism)
			r.produce()
			r.consume(r.store)
			r.put(10, 3)
			r.requireWritten()

			r.cfg.Password = "wrong\u0007비밀번호"
			r.requireRefusal("--kafka-password")
		})
	}
}

func TestStartUpSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	t.Run("a topic that the account may not create", func(t *testing.T) {
		r := newRig(t)
		r.grant()
		r.secure("plain")
		r.requireRefusal("create topic " + r.cfg.Topic)
	})
	t.Run("a topic that the account may not see", func(t *testing.T) {
		r := newRig(t)
		r.secure("plain")
		r.requireRefusal("not authorized")
		assert.ErrorIs(t, r.watcher().AwaitWritten(t.Context()), sarama.ErrTopicAuthorizationFailed)
	})
	t.Run("an unknown authority", func(t *testing.T) {
		r := newRig(t)
		r.secure("plain")
		r.cfg.CA, r.cfg.TLS = "", true
		r.requireRefusal("certificate")
	})
	t.Run("no TLS", func(t *testing.T) {
		r := newRig(t)
		r.cfg.Brokers = []string{shared.SASLAddr}
		r.requireRefusal("--kafka-tls")
	})
	t.Run("brokers that are down", func(t *testing.T) {
		r := newRig(t)
		r.cfg.Brokers = nil
		for range 2 {
			down := testbed.ProxyFor(t, shared.Addr)
			down.Sever()
			r.cfg.Brokers = append(r.cfg.Brokers, down.Addr)
		}
		r.requireRefusal("connection refused")
	})
	t.Run("a broker that never answers", func(t *testing.T) {
		t.Parallel()
		r := newRig(t)
		silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer silent.Close()
		r.cfg.Brokers = []string{silent.Addr().String()}
		r.requireRefusal("no answer in time")
	})
}
