package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/apitest"
	"coupond/test/testbed"
)

// instance is a running `coupond serve`, and an operator's client of it.
type instance struct {
	*testbed.Coupond
	d *deployment
	// api holds each answer to the OpenAPI document, which is too slow for a crowd.
	api, crowd *client.Client
}

// serve starts an instance that stops without the delay meant for load balancers.
func (d *deployment) serve(flags ...string) *instance {
	d.t.Helper()
	return d.attach(testbed.CoupondFor(d.t, testbed.CoupondOptions{
		Args: slices.Concat(d.flags, []string{"--shutdown-delay=0s"}, flags),
	}))
}

func (d *deployment) attach(process *testbed.Coupond) *instance {
	crowd := client.New(process.URL, testbed.AdminKey)
	d.t.Cleanup(crowd.Close)
	api := crowd.Through(func(next http.RoundTripper) http.RoundTripper { return apitest.Transport(d.t, next) })
	return &instance{Coupond: process, d: d, api: api, crowd: crowd}
}

// as returns the same instance as another caller sees it.
func (n *instance) as(credential string) *instance {
	return &instance{Coupond: n.Coupond, d: n.d, api: n.api.As(credential), crowd: n.crowd.As(credential)}
}

// reply is an answer in the raw.
type reply struct {
	status int
	header http.Header
	body   string
}

// code returns a refusal's code, or "" for any other answer.
func (r reply) code() string {
	var problem client.Refusal
	_ = json.Unmarshal([]byte(r.body), &problem)
	return problem.Code
}

// call sends a request without an X-User-Id, and with no body for "".
func (n *instance) call(method, path, body string) reply {
	n.d.t.Helper()
	request := client.Request{Method: method, Path: path}
	if body != "" {
		request.Body = []byte(body)
	}
	return n.send(request)
}

func (n *instance) send(request client.Request) reply {
	n.d.t.Helper()
	response, err := n.api.Do(n.d.t.Context(), request)
	require.NoError(n.d.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(n.d.t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// decode reads an answer that must be a success.
func decode[T any](t *testing.T, r reply) (out T) {
	t.Helper()
	require.Equal(t, 2, r.status/100, "%d %s", r.status, r.body)
	require.NoError(t, json.Unmarshal([]byte(r.body), &out))
	return out
}

// must unwraps a call that has to succeed: must(call())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// codeOf returns the code with which a call was refused, or "" if it succeeded.
func codeOf[T any](_ T, err error) string {
	if code := client.Code(err); err == nil || code != "" {
		return code
	}
	return err.Error()
}

func (n *instance) metric(name string) float64 {
	n.d.t.Helper()
	return must(n.api.Metric(n.d.t.Context(), name, nil))(n.d.t)
}

// assertNothingSwept checks that the queue did the work, which the sweeper would hide.
func assertNothingSwept(t *testing.T, instances ...*instance) {
	t.Helper()
	for _, n := range instances {
		assert.Zero(t, n.metric("coupond_swept_issuances_total"), "issuances that the sweeper wrote")
	}
}

// event is an entry of a coupon's history, less its ID and time.
type event struct {
	Action  string          `json:"action"`
	UserID  string          `json:"user_id"`
	OrderID string          `json:"order_id"`
	Reason  string          `json:"reason"`
	Changes json.RawMessage `json:"changes"`
}

func (n *instance) history(c *coupon, query string) client.Page[event] {
	n.d.t.Helper()
	return decode[client.Page[event]](n.d.t, n.call(http.MethodGet, c.path("/history"+query), ""))
}
