package load

import (
	"bufio"
	"context"
	"net"
	"time"
)

// conn is one keep-alive connection, opened again after it fails or is closed.
type conn struct {
	target   Target
	timeout  time.Duration
	socket   net.Conn
	exchange exchange
	deadline time.Time
	unsent   []byte
	reader   responseReader
}

// exchange writes a request and reads the first bytes of its answer.
type exchange func(request, answer []byte) (int, error)

func plainExchange(socket net.Conn) exchange {
	return func(request, answer []byte) (int, error) {
		if _, err := socket.Write(request); err != nil {
			return 0, err
		}
		return socket.Read(answer)
	}
}

func newConn(target Target, timeout time.Duration) *conn {
	c := &conn{target: target, timeout: timeout}
	c.reader.in = bufio.NewReader(c)
	return c
}

func (c *conn) dial(ctx context.Context) error {
	dialer := &net.Dialer{Timeout: c.timeout}
	socket, err := dialer.DialContext(ctx, "tcp", c.target.address)
	if err != nil {
		return err
	}
	c.socket, c.exchange, c.deadline = socket, quickExchange(socket), time.Time{}
	c.reader.in.Reset(c)
	return nil
}

func (c *conn) close() {
	if c.socket != nil {
		_ = c.socket.Close()
		c.socket = nil
	}
}

// roundTrip never sends a request twice. The response is valid until the next call.
func (c *conn) roundTrip(ctx context.Context, request []byte, now time.Time) (response, error) {
	if c.socket == nil {
		if err := c.dial(ctx); err != nil {
			return response{}, err
		}
	}
	// Moving a deadline has a cost, so it is moved rarely and with a tenth to spare.
	if c.deadline.Sub(now) < c.timeout {
		c.deadline = now.Add(c.timeout + c.timeout/10)
		_ = c.socket.SetDeadline(c.deadline) // fails only on a closed socket, as the write then will
	}
	c.unsent = request
	resp, err := c.reader.read()
	// Bytes beyond the answer would be taken for the answer to the next request.
	if err != nil || resp.last || c.reader.in.Buffered() > 0 {
		c.close()
	}
	return resp, err
}

// Read feeds the response reader, sending the waiting request first.
func (c *conn) Read(p []byte) (int, error) {
	if request := c.unsent; request != nil {
		c.unsent = nil
		return c.exchange(request, p)
	}
	return c.socket.Read(p)
}
