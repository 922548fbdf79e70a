package api_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api"
)

// dialThrough connects to a server on an [api.Listener].
func dialThrough(t *testing.T, config *http.Server) net.Conn {
	server := httptest.NewUnstartedServer(nil)
	server.Config, server.Listener = config, api.Listener(server.Listener)
	server.Start()
	t.Cleanup(server.Close)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func transmit(t *testing.T, conn net.Conn, text string) {
	_, err := io.WriteString(conn, text)
	require.NoError(t, err)
}

func TestAConnectionOutlivesItsDeadlinesWhileBusyAndNotOnceIdle(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	conn := dialThrough(t, &http.Server{
		ReadTimeout: timeout, WriteTimeout: timeout, IdleTimeout: timeout,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }),
	})
	answers := bufio.NewReader(conn)
	for began := time.Now(); time.Since(began) < timeout*3/2; time.Sleep(10 * time.Millisecond) {
		// The second request is pipelined, and its body comes alone.
		transmit(t, conn, "POST / HTTP/1.1\r\nHost: a\r\n\r\nPOST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n")
		for _, want := range []string{"", "x"} {
			transmit(t, conn, want)
			answer, err := http.ReadResponse(answers, nil)
			require.NoError(t, err)
			body, err := io.ReadAll(answer.Body)
			require.NoError(t, err)
			require.NoError(t, answer.Body.Close())
			require.Equal(t, want, string(body))
		}
	}
	_, err := answers.ReadByte()
	assert.ErrorIs(t, err, io.EOF)
}

func TestAHangUpStillCancelsARead(t *testing.T) {
	t.Parallel()
	entered, left := make(chan struct{}), make(chan bool, 1)
	conn := dialThrough(t, &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(entered)
		select {
		case <-r.Context().Done():
			left <- true
		case <-time.After(time.Minute):
			left <- false
		}
	})})
	transmit(t, conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	<-entered
	require.NoError(t, conn.Close())
	assert.True(t, <-left)
}
