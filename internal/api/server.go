package api

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/rs/cors"
	"golang.org/x/time/rate"
)

const (
	preflightMaxAge = 2 * time.Hour
	// logEvery keeps an outage from writing one line a request.
	logEvery = time.Second
)

type server struct {
	Deps
	limiter   *limiter // nil without a rate limit
	answers   answerCache
	sometimes rate.Sometimes
}

// gin's mode is global, and it starts out printing every route.
var quietGin = sync.OnceFunc(func() { gin.SetMode(gin.ReleaseMode) })

// New returns a server for the caller to listen with and to shut down.
func New(cfg Config, deps Deps) (*http.Server, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	s := &server{Deps: deps, sometimes: rate.Sometimes{Interval: logEvery}}
	if cfg.RateLimit > 0 {
		limiter, err := newLimiter(cfg.RateLimit)
		if err != nil {
			return nil, fmt.Errorf("--rate-limit: %w", err)
		}
		s.limiter = limiter
	}
	return NewHTTPServer(forBrowsers(cfg, s.router()), deps.Log), nil
}

// forBrowsers adds only what is configured, so that claims pay for nothing else.
func forBrowsers(cfg Config, handler http.Handler) http.Handler {
	invited := func(*http.Request) bool { return false }
	if len(cfg.CORSOrigins) > 0 {
		policy := cors.New(cors.Options{
			AllowedOrigins: cfg.CORSOrigins,
			AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPatch},
			AllowedHeaders: []string{"Authorization", "Content-Type", "If-Match", userHeader},
			ExposedHeaders: []string{"ETag", "Retry-After"},
			MaxAge:         int(preflightMaxAge.Seconds()),
		})
		handler, invited = policy.Handler(handler), policy.OriginAllowed
	}
	if cfg.NeedsNoKey() {
		handler = guardKeyless(handler, invited)
	}
	return handler
}
