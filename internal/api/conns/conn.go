package conns

import (
	"bytes"
	"container/list"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// notIdle is later than any moment.
const notIdle = math.MaxInt64

var started = time.Now()

// now is the monotonic clock, as a number that can be stored atomically.
func now() int64 { return int64(time.Since(started)) }

// conn is a client's connection.
type conn struct {
	*net.TCPConn
	unfinished *unfinished

	// idleSince is when the server began to wait for the client, with no handler running.
	idleSince atomic.Int64
	// received counts the bytes of a request that has not arrived whole.
	received atomic.Int64

	// These belong to unfinished, and are used under its lock.
	charged int64
	place   *list.Element
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	size := int64(n)
	if awaitingHeaders := c.idleSince.Load() != notIdle; awaitingHeaders {
		size += headerLineBytes * int64(bytes.Count(p[:n], []byte{'\n'}))
	}
	if excess := c.received.Add(size) - ordinaryBytes; size > 0 && excess > 0 {
		c.unfinished.charge(c, min(size, excess))
	}
	return n, err
}

func (c *conn) endRequest() {
	if c.received.Swap(0) > ordinaryBytes {
		c.unfinished.release(c)
	}
}

// awaitUnreadBody counts the connection as idle if the handler has left its body unread,
// since the server now only waits for the rest of it.
func (c *conn) awaitUnreadBody() {
	if c.received.Load() > 0 {
		c.idleSince.Store(now())
	}
}

// connOf returns nil for a request that did not come through a [Server].
func connOf(r *http.Request) *conn {
	c, _ := r.Context().Value(connKey{}).(*conn)
	return c
}

// Arrived says that a request's body has been read to its end, so that the request no
// longer counts as unfinished. Without it, one that has a body counts until it is answered.
func Arrived(r *http.Request) {
	if c := connOf(r); c != nil {
		c.endRequest()
	}
}
