package e2e

import (
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/manual"
	"coupond/test/testbed"
)

// operator types the lines of one procedure in docs/operations.md.
type operator struct {
	*manual.Procedure
	d *deployment
}

// follow starts a procedure in a shell that has the deployment's servers, as the page assumes.
func (d *deployment) follow(heading string) operator {
	d.t.Helper()
	o := operator{manual.Follow(d.t, heading), d}
	o.Export("COUPOND_SHUTDOWN_DELAY", "0s")
	if d.database != nil {
		o.Export("COUPOND_REDIS", d.redis.URL())
		o.Export("COUPOND_MYSQL", d.database.DSN())
	}
	return o
}

// try takes the next step, whatever its outcome.
func (o operator) try(command string) exit {
	o.d.t.Helper()
	return runIn(o.d.t, o.Environ(), o.Next(command)...)
}

// do takes the next step, which has to succeed.
func (o operator) do(command string) exit {
	o.d.t.Helper()
	ran := o.try(command)
	require.Zero(o.d.t, ran.status, "coupond %s: %s%s", command, ran.stdout, ran.stderr)
	return ran
}

// serve takes the next step, which starts an instance of d.
func (o operator) serve(d *deployment) *instance {
	d.t.Helper()
	return d.attach(testbed.CoupondFor(d.t, testbed.CoupondOptions{Args: o.Next("serve")[1:], Env: o.Environ()}))
}

// hold is what /readyz says of a hold. It is zero when there is none.
type hold struct {
	ID     string `json:"hold"`
	Reason string `json:"hold_reason"`
}

func (n *instance) hold() hold {
	n.d.t.Helper()
	return decode[hold](n.d.t, n.call(http.MethodGet, "/readyz", ""))
}

func (n *instance) awaitHold() hold {
	n.d.t.Helper()
	until(n.d.t, func() bool { return n.hold().ID != "" })
	return n.hold()
}

// awaitHeartbeats waits until the store lists that many instances, so no mark of any other.
func (d *deployment) awaitHeartbeats(live int) {
	d.t.Helper()
	eventually(d.t, func(t *assert.CollectT) {
		assert.Equal(t, live, d.number(t, "SELECT COUNT(*) FROM instances"), "heartbeats")
	})
}

// warnings returns the lines of the log from the level warn up that contain a text.
func (n *instance) warnings(text string) (lines []string) {
	for line := range strings.Lines(n.Log()) {
		visible := strings.Contains(line, `"level":"WARN"`) || strings.Contains(line, `"level":"ERROR"`)
		if visible && strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (d *deployment) flush() {
	d.t.Helper()
	require.NoError(d.t, d.redis.Client().FlushAll(d.t.Context()).Err())
}

// lose deletes the keys that match a pattern.
func (d *deployment) lose(pattern string) {
	d.t.Helper()
	keys := d.keys(d.t, pattern)
	require.NotEmpty(d.t, keys, pattern)
	require.NoError(d.t, d.redis.Client().Del(d.t.Context(), keys...).Err())
}

// onNewRedis returns the deployment's store with an empty Redis.
func (d *deployment) onNewRedis() *deployment {
	d.t.Helper()
	return deployOn(d.t, testbed.RedisFor(d.t, testbed.RedisOptions{}), d.database)
}

// serveThroughProxy starts an instance whose link to MySQL the test can break.
func (d *deployment) serveThroughProxy(flags ...string) (*instance, *testbed.Proxy) {
	d.t.Helper()
	link := testbed.ProxyFor(d.t, d.database.Server.Addr)
	return d.serve(append([]string{"--mysql", d.database.DSNVia(link.Addr)}, flags...)...), link
}
