package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The account on a broker's SASL listener.
const (
	KafkaUser     = "coupond"
	KafkaPassword = "testbed-kafka-password"
)

// kafkaDefaults suit a lone broker that must start, rebalance and come back
// from a kill quickly. After a kill it waits out its old broker session.
const kafkaDefaults = kafkaRole + `inter.broker.listener.name=PLAINTEXT
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=500
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
log.cleaner.dedupe.buffer.size=2097152
num.network.threads=2
num.io.threads=4
`

// KafkaOptions change a broker that by default has one plaintext listener.
type KafkaOptions struct {
	// SASL adds a SASL_SSL listener that takes KafkaUser and KafkaPassword by
	// PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
	SASL bool
	// Proxies is how many proxies to put before the broker. Kafka clients go
	// where the broker tells them, so each proxy gets a listener that
	// advertises it, and its clients can be cut off apart from the rest.
	Proxies int
	// FullSpeed trades a quick start for the optimising compiler and a larger
	// heap. Benchmarks want it.
	FullSpeed bool
	// Properties are "name=value" lines that override the defaults.
	Properties []string
}

// Kafka is a running broker, alone or in a [KafkaCluster].
type Kafka struct {
	*Process
	Trust
	// Addr is the plaintext listener, a value for coupond's --kafka-brokers.
	Addr     string
	SASLAddr string
	Proxies  []*Proxy

	// controller is where the broker that is also the KRaft controller listens as such.
	controller string
}

// StartKafka starts a broker with no topics. It creates none by itself.
func StartKafka(ctx context.Context, options KafkaOptions) (*Kafka, error) {
	return startKafka(ctx, options, controllerID, "")
}

// startKafka starts a broker that follows the controller at an address, or that
// is the controller itself if its ID is controllerID.
func startKafka(ctx context.Context, options KafkaOptions, id int, controller string) (*Kafka, error) {
	home, err := findKafka(ctx)
	if err != nil {
		return nil, err
	}
	k := &Kafka{controller: controller}
	k.Process, err = launch(ctx, fmt.Sprintf("kafka%d", id), func(p *Process) (Command, error) {
		config, err := k.configure(p, options, id)
		if err != nil {
			return Command{}, err
		}
		const file = "server.properties"
		err = errors.Join(
			os.WriteFile(filepath.Join(p.dir, file), []byte(config), 0o600),
			home.copyStorage(filepath.Join(p.dir, "data"), id),
		)
		args := []string{"-Xmx384m", "-Xms128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
		if options.FullSpeed {
			args = []string{"-Xmx1g", "-Xms1g", "-XX:+UseParallelGC"}
		}
		args = append(args, "-XX:-UsePerfData", "-Dorg.slf4j.simpleLogger.showDateTime=true",
			"-cp", home.classPath(), "kafka.Kafka", file)
		return Command{Path: home.java.path, Args: args, Env: home.java.env, Ready: p.printed("Kafka Server started")}, err
	})
	if err != nil {
		k.closeProxies()
		return nil, err
	}
	return k, nil
}

// configure reserves the broker's addresses and returns its properties.
func (k *Kafka) configure(p *Process, options KafkaOptions, id int) (string, error) {
	// The controller, plaintext and SASL come first, then one for each proxy.
	addrs := make([]string, 3+options.Proxies)
	for i := range addrs {
		port, err := p.reservePort()
		if err != nil {
			return "", err
		}
		addrs[i] = port.Addr
	}
	lines := []string{kafkaDefaults}
	var bound, advertised, protocols []string
	listen := func(name, protocol, addr, publicAddr string) {
		bound = append(bound, name+"://"+addr)
		advertised = append(advertised, name+"://"+publicAddr)
		protocols = append(protocols, name+":"+protocol)
	}

	k.Addr = addrs[1]
	if id == controllerID {
		k.controller = addrs[0]
		listen("CONTROLLER", "PLAINTEXT", k.controller, k.controller)
	} else {
		lines = append(lines, "process.roles=broker", fmt.Sprintf("node.id=%d", id))
		protocols = append(protocols, "CONTROLLER:PLAINTEXT")
	}
	listen("PLAINTEXT", "PLAINTEXT", k.Addr, k.Addr)
	if options.SASL {
		trust, err := issueCertificate(p.dir)
		if err != nil {
			return "", err
		}
		k.Trust, k.SASLAddr = trust, addrs[2]
		listen("SECURE", "SASL_SSL", k.SASLAddr, k.SASLAddr)
		lines = append(lines, saslProperties(trust.serverFile)...)
	}
	for i, addr := range addrs[3:] {
		proxy, err := StartProxy(addr)
		if err != nil {
			return "", err
		}
		k.Proxies = append(k.Proxies, proxy)
		listen(fmt.Sprintf("PROXY%d", i), "PLAINTEXT", addr, proxy.Addr)
	}
	lines = append(lines,
		fmt.Sprintf("controller.quorum.voters=%d@%s", controllerID, k.controller),
		"listeners="+strings.Join(bound, ","),
		"advertised.listeners="+strings.Join(advertised, ","),
		"listener.security.protocol.map="+strings.Join(protocols, ","))
	return strings.Join(append(lines, options.Properties...), "\n"), nil
}

func saslProperties(certificate string) []string {
	const (
		prefix = "listener.name.secure."
		scram  = ".sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;"
		plain  = ".sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required " +
			"user_" + KafkaUser + `="` + KafkaPassword + `";`
	)
	return []string{
		prefix + "ssl.keystore.type=PEM",
		prefix + "ssl.keystore.location=" + certificate,
		prefix + "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		prefix + "plain" + plain,
		prefix + "scram-sha-256" + scram,
		prefix + "scram-sha-512" + scram,
	}
}

// Close kills the broker, deletes its data and closes its proxies.
func (k *Kafka) Close() {
	k.closeProxies()
	k.Process.Close()
}

func (k *Kafka) closeProxies() {
	for _, proxy := range k.Proxies {
		proxy.Close()
	}
}
