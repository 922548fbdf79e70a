package conns

import (
	"container/list"
	"log/slog"
	"sync"
)

const (
	// ordinaryBytes is how much of a request is never counted. Claims and small bodies
	// fit, so they take no lock and are never cut off.
	ordinaryBytes = 8 << 10
	// maxUnfinishedBytes is what all unfinished requests together may have beyond that.
	maxUnfinishedBytes = 16 << 20
	// headerLineBytes is added for each header, which takes an entry in a map however short it is.
	headerLineBytes = 100
)

// unfinished counts the bytes of large requests that are still arriving. At the limit it
// cuts off the oldest. To make the newest wait would let a few slow senders stop the rest.
type unfinished struct {
	log *slog.Logger

	mu    sync.Mutex
	bytes int64
	// senders holds each *conn that is charged, oldest first.
	senders list.List
}

func (u *unfinished) charge(c *conn, bytes int64) {
	for _, slowest := range u.add(c, bytes) {
		u.log.Warn("cut off the slowest sender, as unfinished requests hold too much memory", "client", slowest.RemoteAddr().String())
		_ = slowest.Close() // its client may have closed it already
	}
}

// add returns the senders that have to make way.
func (u *unfinished) add(c *conn, bytes int64) (slowest []*conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if c.place == nil {
		c.place = u.senders.PushBack(c)
	}
	c.charged += bytes
	u.bytes += bytes
	for u.bytes > maxUnfinishedBytes {
		oldest := u.senders.Front().Value.(*conn)
		u.remove(oldest)
		slowest = append(slowest, oldest)
	}
	return slowest
}

func (u *unfinished) release(c *conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if c.place != nil {
		u.remove(c)
	}
}

func (u *unfinished) remove(c *conn) {
	u.senders.Remove(c.place)
	u.bytes -= c.charged
	c.place, c.charged = nil, 0
}
