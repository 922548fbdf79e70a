package relay_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/bench/relay"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// connect returns the two ends of a relayed connection.
func connect(t *testing.T, roundTrip time.Duration) (client, server net.Conn) {
	t.Helper()
	front, back := listen(t), listen(t)
	go func() { _ = relay.Serve(t.Context(), front, back.Addr().String(), roundTrip) }()
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", front.Addr().String())
	require.NoError(t, err)
	server, err = back.Accept()
	require.NoError(t, err)
	for _, end := range []net.Conn{client, server} {
		require.NoError(t, end.SetDeadline(time.Now().Add(time.Minute)))
		t.Cleanup(func() { _ = end.Close() })
	}
	return client, server
}

func TestRepliesArriveWholeAndNeverEarly(t *testing.T) {
	const roundTrip = 50 * time.Millisecond
	client, server := connect(t, roundTrip)
	sent := make([]byte, 4<<20)
	_, _ = rand.Read(sent)
	go func() {
		defer server.Close()
		_, _ = io.CopyN(server, server, int64(len(sent)))
	}()

	start := time.Now()
	go func() { _, _ = client.Write(sent) }()
	first := make([]byte, 1)
	_, err := io.ReadFull(client, first)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, time.Since(start), roundTrip)
	rest, err := io.ReadAll(client)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(sent, append(first, rest...)))
}

func TestAClientThatHangsUpEndsTheServersConnection(t *testing.T) {
	client, server := connect(t, time.Millisecond)
	require.NoError(t, client.Close())
	_, err := server.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
