package api

import (
	"log/slog"
	"net/http"
	"time"
)

// Limits on a connection.
const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 5 * time.Second
	readTimeout    = 10 * time.Second
	// writeTimeout runs from the end of the headers, so it covers the slowest body
	// followed by the slowest call.
	writeTimeout = 30 * time.Second
	// defaultIdleTimeout is above the 600 s of Google's load balancer, the longest of the
	// common ones, so that they close first and never send a claim into a closing connection.
	defaultIdleTimeout = 620 * time.Second
)

// NewHTTPServer returns a server with the API's limits on a connection. The
// benchmarks' baselines use it too, so that they are measured on equal terms.
func NewHTTPServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       defaultIdleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}
