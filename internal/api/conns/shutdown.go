package conns

import (
	"context"
	"math"
	"time"

	"coupond/internal/pace"
)

const (
	// idleWhenStopping is how long a connection must have been idle to be closed at a shutdown.
	idleWhenStopping = 500 * time.Millisecond
	// lull is how long no connection must have come for the listener to be closed, and
	// maxLullWait how long that is waited for. It is short, since answers are held back.
	lull        = 50 * time.Millisecond
	maxLullWait = 300 * time.Millisecond
)

// EndKeepAlives adds Connection: close to every answer from now on. Unlike
// [http.Server.SetKeepAlivesEnabled], it closes no connection that a request may be on its way to.
func (s *Server) EndKeepAlives() { s.leaving.Store(true) }

// Shutdown stops listening, and answers what the open connections still send until they
// or ctx end. [http.Server.Shutdown] would drop those requests.
func (s *Server) Shutdown(ctx context.Context) {
	defer s.Close()
	s.EndKeepAlives()
	s.awaitLull(ctx)
	s.stopListening()
	err := pace.Until(ctx, func() (bool, error) {
		s.closeIdle(idleWhenStopping, math.MaxInt)
		return s.count() == 0, nil
	})
	if err != nil {
		s.log.Warn("cut off the requests that outlasted the shutdown", "connections", s.count())
	}
}

// awaitLull waits until no connections are coming, since closing a listener resets those
// that it has not accepted yet. New requests are held meanwhile, or each answer would
// bring its caller back on a new connection.
func (s *Server) awaitLull(ctx context.Context) {
	s.stopping.Store(true)
	ctx, cancel := context.WithTimeout(ctx, maxLullWait)
	defer cancel()
	for {
		before := s.arrivals.Load()
		if pace.Sleep(ctx, lull) != nil || s.arrivals.Load() == before {
			return
		}
	}
}

// Close ends every connection at once.
func (s *Server) Close() {
	s.stopListening()
	_ = s.http.Close() // it can only report that the listener is closed already
}
