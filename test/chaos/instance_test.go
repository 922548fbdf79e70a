package chaos

import (
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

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
	inFlight atomic.Int64
}

func (d *drop) startInstance(index int) *instance {
	in := &instance{index: index, toStore: testbed.ProxyFor(d.t, d.database.Server.Addr)}
	args := []string{
		"--mysql", d.database.DSNVia(in.toStore.Addr), "--shutdown-delay", "200ms",
		"--queue", d.queue, "--queue-capacity", strconv.Itoa(d.capacity),
	}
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
	in.process = testbed.CoupondFor(d.t, testbed.CoupondOptions{Binary: d.binary, Args: args})
	in.api = client.New(in.process.URL, testbed.AdminKey).Through(retireIdle)
	d.t.Cleanup(in.api.Close)
	return in
}

// retireIdle has the client close idle connections before the server would. The
// transport dials spare ones, which coupond closes after 5 s without a first request,
// and a claim sent at that very moment would never be read.
func retireIdle(transport http.RoundTripper) http.RoundTripper {
	transport.(*http.Transport).IdleConnTimeout = 2 * time.Second
	return transport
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
