package load

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const refusal = "HTTP/1.1 409 Conflict\r\nContent-Length: 19\r\n\r\n" + `{"code":"SOLD_OUT"}`

var framings = map[string]struct {
	wire string
	want response
}{
	"length":      {"HTTP/1.1 200 OK\r\ncontent-length:2\r\n\r\nhi", response{200, []byte("hi"), false}},
	"chunks":      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\nh\r\nA\r\n0123456789\r\n0\r\nT: v\r\n\r\n", response{200, []byte("h0123456789"), false}},
	"until close": {"HTTP/1.1 502 Bad Gateway\r\n\r\nhi", response{502, []byte("hi"), true}},
	"close":       {"HTTP/1.1 200 OK\r\nConnection: Close\r\nContent-Length: 2\r\n\r\nhi", response{200, []byte("hi"), true}},
	"early hints": {"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", response{204, nil, false}},
	"long header": {"HTTP/1.1 200 OK\r\nSet-Cookie: " + strings.Repeat("x", 9000) + "\r\nContent-Length: 2\r\n\r\nhi", response{200, []byte("hi"), false}},
}

func TestEveryFramingIsReadToItsEnd(t *testing.T) {
	for name, tc := range framings {
		t.Run(name, func(t *testing.T) {
			wire := strings.NewReader(tc.wire)
			reader := responseReader{in: bufio.NewReader(iotest.OneByteReader(wire))}
			got, err := reader.read()
			require.NoError(t, err)
			assert.Equal(t, tc.want, got)
			assert.Zero(t, wire.Len())
		})
	}
}

func TestBrokenAnswersAreErrors(t *testing.T) {
	for _, wire := range []string{
		"", "SSH-2.0-OpenSSH\r\n", "HTTP/1.1 2x0 OK\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 2000000000\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhi",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n",
	} {
		reader := responseReader{in: bufio.NewReader(strings.NewReader(wire))}
		_, err := reader.read()
		assert.Error(t, err, "%q", wire)
	}
}

func TestARequestAllocatesNothing(t *testing.T) {
	target, err := NewTarget("http://127.0.0.1", "key")
	require.NoError(t, err)
	var (
		shape    = target.Claims(Users{}, 7)
		request  []byte
		wire     = strings.NewReader("")
		reader   = responseReader{in: bufio.NewReader(wire)}
		recorder = newRecorder(0, nil)
	)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		request = shape(request[:0], 1)
		wire.Reset(refusal)
		resp, err := reader.read()
		recorder.record(1, resp, err, 0, time.Millisecond)
	}))
	assert.EqualValues(t, 101, recorder.outcomes(time.Second)["SOLD_OUT"].Count())
}

func FuzzResponseReader(f *testing.F) {
	f.Add(refusal)
	for _, tc := range framings {
		f.Add(tc.wire)
	}
	f.Fuzz(func(t *testing.T, wire string) {
		reader := responseReader{in: bufio.NewReader(strings.NewReader(wire))}
		resp, err := reader.read()
		if err == nil {
			assert.Less(t, len(resp.body), len(wire))
		}
		assert.Regexp(t, `^[A-Z_0-9]{2,32}$`, string(appendOutcome(make([]byte, 0, 32), resp, err)))
	})
}
