package api

import (
	"net"
	"sync"
	"time"
)

// deadlineSlack is how much earlier than asked a connection may time out.
const deadlineSlack = 500 * time.Millisecond

// Listener returns a listener whose connections spare net/http two costs that
// together are larger than all of coupond's own work on a claim:
//
//   - It moves a connection's deadlines six times a request. Here a deadline reaches
//     the runtime's timers only when a read or write needs it, and is left where it
//     is if that is nearly right.
//   - It watches for a hang-up by reading one byte, with no deadline, while the
//     handler runs. A POST is carried out whether or not its caller stays, so for a
//     POST that read returns at once with nothing.
//
// Should net/http stop working this way, the savings go and nothing else changes.
func Listener(inner net.Listener) net.Listener { return listener{inner} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if tcp, ok := inner.(*net.TCPConn); ok {
		c := &conn{Conn: tcp, tcp: tcp}
		c.reads.set, c.writes.set = tcp.SetReadDeadline, tcp.SetWriteDeadline
		return c, nil
	}
	return inner, err
}

type conn struct {
	net.Conn
	tcp           *net.TCPConn
	reads, writes lazyDeadline
	// posting says that the last read began a POST. Reads never overlap.
	posting bool
}

func (c *conn) Read(p []byte) (int, error) {
	if c.posting && len(p) == 1 {
		c.posting = false
		return 0, nil
	}
	if err := c.reads.begin(); err != nil {
		return 0, err
	}
	defer c.reads.end()
	n, err := c.Conn.Read(p)
	const post = "POST "
	c.posting = n > len(post) && string(p[:len(post)]) == post
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if err := c.writes.begin(); err != nil {
		return 0, err
	}
	defer c.writes.end()
	return c.Conn.Write(p)
}

// CloseWrite lets net/http get a refusal through before it drops an unread body.
func (c *conn) CloseWrite() error { return c.tcp.CloseWrite() }

func (c *conn) SetReadDeadline(t time.Time) error  { return c.reads.want(t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.writes.want(t) }

func (c *conn) SetDeadline(t time.Time) error {
	if err := c.reads.want(t); err != nil {
		return err
	}
	return c.writes.want(t)
}

// lazyDeadline is the deadline of one direction of a connection.
type lazyDeadline struct {
	set func(time.Time) error

	mu            sync.Mutex
	wanted, armed time.Time
	busy          bool
}

func (d *lazyDeadline) want(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted = t; d.busy {
		return d.arm()
	}
	return nil
}

func (d *lazyDeadline) begin() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.busy = true
	return d.arm()
}

func (d *lazyDeadline) end() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.busy = false
}

func (d *lazyDeadline) arm() error {
	if early := d.wanted.Sub(d.armed); early >= 0 && early < deadlineSlack {
		return nil
	}
	d.armed = d.wanted
	return d.set(d.armed)
}
