package chaos

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

// instance is a coupond process, and the network between it and its servers.
type instance struct {
	process *testbed.Coupond
	index   int
	api     *client.Client
	// toRedis and toKafka are nil where the instance has a direct line.
	toStore, toRedis, toKafka *testbed.Proxy

	// upsets is odd while the process is dead, frozen or stopping.
	upsets atomic.Int64
	// unlisted keeps the crowd away, as a load balancer would.
	unlisted atomic.Bool
	// claiming and reading count the crowd's claims in flight, and its other requests.
	claiming, reading atomic.Int64
}

func (d *drop) startInstance(index int) *instance {
	in := &instance{index: index, toStore: testbed.ProxyFor(d.t, d.storeAddr(d.database))}
	args := []string{
		"--mysql", d.database.DSNVia(in.toStore.Addr), "--shutdown-delay", "200ms",
		"--queue", d.queue, "--queue-capacity", strconv.Itoa(d.capacity),
	}
	args = append(args, takingTokens...)
	switch {
	case d.redis != nil:
		in.toRedis = testbed.ProxyFor(d.t, d.redis.Addr)
		args = append(args, "--redis", d.redis.URLVia(in.toRedis.Addr))
	case d.cluster != nil:
		args = append(args, "--redis", d.cluster.URL())
	case index == 0 && d.any(func(f fault) bool { return f.splits }):
		args = append(args, "--redis", d.sentinel.StaleURL())
	default:
		args = append(args, "--redis", d.sentinel.URL())
	}
	if d.topology == singleCommit {
		args = append(args, "--durability", "commit")
	}
	if d.kafka != nil {
		broker := d.kafka.Addr
		if len(d.kafka.Proxies) > 0 {
			in.toKafka = d.kafka.Proxies[min(index, 1)]
			broker = in.toKafka.Addr
		}
		args = append(args, "--kafka-brokers", broker, "--kafka-partitions", "2")
	}
	if d.brokers != nil {
		args = append(args, "--kafka-brokers", d.brokers.Addrs(), "--kafka-partitions", "3") // one led by each
	}
	in.process = testbed.CoupondFor(d.t, testbed.CoupondOptions{Binary: d.binary, Args: args})
	in.api = client.New(in.process.URL, testbed.AdminKey)
	d.t.Cleanup(in.api.Close)
	return in
}

// ifOpen makes one of the crowd's requests, unless the instance is unlisted or has too many.
func (in *instance) ifOpen(op Op, request func()) {
	inFlight := &in.reading
	if op == Claim {
		inFlight = &in.claiming
	}
	defer inFlight.Add(-1)
	if inFlight.Add(1) <= maxInFlight && !in.unlisted.Load() {
		request()
	}
}

func (in *instance) proxies() []*testbed.Proxy {
	return slices.DeleteFunc([]*testbed.Proxy{in.toStore, in.toRedis, in.toKafka}, func(p *testbed.Proxy) bool { return p == nil })
}

func (in *instance) withdraw() {
	in.unlisted.Store(true)
	in.upsets.Add(1)
}

func (in *instance) kill() {
	in.withdraw()
	in.process.Kill()
}

// freeze leaves the instance listed, so that it wakes to claims that have waited.
func (in *instance) freeze() {
	in.upsets.Add(1)
	in.process.Pause()
}

func (in *instance) thaw() {
	in.process.Resume()
	in.upsets.Add(1)
}

// revive starts an instance that was killed or stopped.
func (d *drop) revive(in *instance) {
	require.NoError(d.t, in.process.Restart())
	in.api.Close()
	in.upsets.Add(1)
	in.unlisted.Store(false)
}
