// Package conns bounds what clients can hold of a server: its descriptors, and the
// memory of requests that have not arrived whole. When either runs short, the client
// that has kept the server waiting longest makes way. It also ends connections without
// losing a request.
package conns

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"coupond/internal/pace"
)

// Server runs an [http.Server] within the bounds.
type Server struct {
	http     *http.Server
	listener *net.TCPListener
	limit    int
	log      *slog.Logger

	mu   sync.Mutex
	open map[*conn]struct{}
	// vacancy is signalled when a connection has ended.
	vacancy chan struct{}
	// crowded says that a new connection is waiting for another to end.
	crowded atomic.Bool

	unfinished unfinished

	// arrivals counts the connections that were accepted.
	arrivals atomic.Int64
	// leaving is set by EndKeepAlives, and stopping by Shutdown.
	leaving, stopping atomic.Bool
	// stopListening closes the listener, and then deaf.
	stopListening func()
	deaf          chan struct{}
}

type connKey struct{}

// New takes over a server's handler and connection hooks. It serves up to limit
// connections at once.
func New(server *http.Server, listener *net.TCPListener, limit int, log *slog.Logger) *Server {
	s := &Server{
		http: server, listener: listener, limit: limit, log: pace.Throttle(log),
		open: map[*conn]struct{}{}, vacancy: make(chan struct{}, 1), deaf: make(chan struct{}),
	}
	s.unfinished.log = s.log
	s.stopListening = sync.OnceFunc(func() {
		_ = listener.Close() // it fails only if it is closed already
		close(s.deaf)
	})
	server.Handler = s.around(server.Handler)
	server.ConnState = s.follow
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	return s
}

// Serve answers requests. After Shutdown or Close it returns nil.
func (s *Server) Serve() error {
	err := s.http.Serve(admitter{s.listener, s})
	if errors.Is(err, http.ErrServerClosed) || errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// around is on the path of every claim, so it neither locks nor allocates.
func (s *Server) around(next http.Handler) http.Handler {
	closeAfterAnswer := []string{"close"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			connOf(r).endRequest()
		}
		// A client that is told to leave loses nothing, whereas closing its connection
		// would race with its next request.
		if s.leaving.Load() || s.crowded.Load() {
			w.Header()["Connection"] = closeAfterAnswer
		}
		if s.stopping.Load() {
			<-s.deaf // see awaitLull
		}
		next.ServeHTTP(w, r)
		if r.ContentLength != 0 {
			connOf(r).awaitUnreadBody()
		}
	})
}

// follow is an [http.Server.ConnState].
func (s *Server) follow(netConn net.Conn, state http.ConnState) {
	c := netConn.(*conn)
	switch state {
	case http.StateNew, http.StateIdle:
		c.endRequest()
		c.idleSince.Store(now())
	case http.StateActive:
		c.idleSince.Store(notIdle)
	case http.StateClosed, http.StateHijacked:
		s.unfinished.release(c)
		s.forget(c)
	}
}
