// Package relay makes a TCP server on loopback look far away. It adds the whole round
// trip to the server's replies, which a client cannot tell from half each way, and
// which takes half as many timers.
package relay

import (
	"bytes"
	"context"
	"io"
	"net"
	"time"
)

const (
	readSize = 64 << 10
	// maxInFlight is how many reads of one connection may be waiting for their time.
	// The server is slowed only beyond that.
	maxInFlight = 1024
)

// chunk is what one read from the server returned.
type chunk struct {
	data []byte
	due  time.Time
}

// Serve relays each connection to the server at target, until the listener is closed.
func Serve(ctx context.Context, listener net.Listener, target string, roundTrip time.Duration) error {
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		go relay(ctx, client, target, roundTrip)
	}
}

// relay carries one connection. When either side ends or fails, it closes the other.
func relay(ctx context.Context, client net.Conn, target string, roundTrip time.Duration) {
	defer client.Close()
	timer, err := newTimer()
	if err != nil {
		return
	}
	defer timer.close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		// Hiding the sockets' types keeps Copy from splicing, which costs more for small messages.
		_, _ = io.Copy(struct{ io.Writer }{server}, struct{ io.Reader }{client})
	}()

	inFlight := make(chan chunk, maxInFlight)
	go receive(server, inFlight, roundTrip)
	for c := range inFlight {
		err := timer.sleep(time.Until(c.due))
		if err == nil {
			_, err = client.Write(c.data)
		}
		if err != nil {
			_ = server.Close() // which ends receive, and so this loop
		}
	}
}

// receive goes on reading while earlier chunks wait, so the delay does not limit throughput.
func receive(server net.Conn, inFlight chan<- chunk, roundTrip time.Duration) {
	defer close(inFlight)
	buffer := make([]byte, readSize)
	for {
		n, err := server.Read(buffer)
		if err != nil {
			return
		}
		inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(roundTrip)}
	}
}
