package conns

import (
	"cmp"
	"net"
	"slices"
	"time"
)

const (
	// idleWhenCrowded is how long a connection must have been idle to be closed for a new
	// one. A busier one is told to leave with its next answer.
	idleWhenCrowded = time.Second
	// evictEvery and evictShare have idle connections closed in batches, a share of the
	// limit each, since finding the oldest means looking at them all.
	evictEvery = 10 * time.Millisecond
	evictShare = 16
)

// admitter is the listener that net/http sees.
type admitter struct {
	*net.TCPListener
	server *Server
}

// Accept holds a connection back until there is room for it. Those behind it wait in the
// kernel, where they take no descriptor.
func (a admitter) Accept() (net.Conn, error) {
	tcp, err := a.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: tcp, unfinished: &a.server.unfinished}
	c.idleSince.Store(notIdle)
	a.server.remember(c)
	a.server.awaitRoom()
	return c, nil
}

func (s *Server) awaitRoom() {
	if s.count() <= s.limit {
		return
	}
	s.log.Warn("at --max-connections, so new connections take the place of old ones", "limit", s.limit)
	s.crowded.Store(true)
	defer s.crowded.Store(false)
	evict := time.NewTicker(evictEvery)
	defer evict.Stop()
	for s.count() > s.limit {
		select {
		case <-s.vacancy:
		case <-evict.C:
			s.closeIdle(idleWhenCrowded, 1+s.limit/evictShare)
		case <-s.deaf:
			return
		}
	}
}

// closeIdle closes up to most connections that have been idle for so long, oldest first.
func (s *Server) closeIdle(idleFor time.Duration, most int) {
	type candidate struct {
		*conn
		since int64
	}
	var idle []candidate
	latest := now() - int64(idleFor)
	s.mu.Lock()
	for c := range s.open {
		if since := c.idleSince.Load(); since <= latest {
			idle = append(idle, candidate{c, since})
		}
	}
	s.mu.Unlock()

	slices.SortFunc(idle, func(a, b candidate) int { return cmp.Compare(a.since, b.since) })
	for _, c := range idle[:min(most, len(idle))] {
		if c.idleSince.CompareAndSwap(c.since, notIdle) { // or a request has come meanwhile
			_ = c.Close() // its client may have closed it already
		}
	}
}

func (s *Server) remember(c *conn) {
	s.arrivals.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[c] = struct{}{}
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, c)
	select {
	case s.vacancy <- struct{}{}:
	default:
	}
}

func (s *Server) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}
