package api

import (
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/rs/cors"

	"coupond/internal/api/auth"
	"coupond/internal/pace"
)

const preflightMaxAge = 2 * time.Hour

type server struct {
	Deps
	// A user's claims and wallet reads are limited apart. Both are nil without a rate limit.
	claimLimiter, readLimiter *limiter
	answers                   answerCache
	// throttledLog keeps an outage from writing a line for each request.
	throttledLog *slog.Logger
}

// gin's mode is global, and it starts out printing every route.
var quietGin = sync.OnceFunc(func() { gin.SetMode(gin.ReleaseMode) })

// New returns a server for the caller to listen with and to shut down.
func New(cfg Config, deps Deps) (*http.Server, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	s := &server{Deps: deps, throttledLog: pace.Throttle(deps.Log)}
	if cfg.RateLimit > 0 {
		s.claimLimiter, s.readLimiter = newLimiter(cfg.RateLimit), newLimiter(cfg.RateLimit)
	}
	httpServer := NewHTTPServer(withBrowserRules(cfg, s.router()), deps.Log)
	if cfg.IdleTimeout != nil {
		httpServer.IdleTimeout = *cfg.IdleTimeout
	}
	return httpServer, nil
}

// NewStatus returns a server of /healthz, /readyz and /metrics alone. Of deps it needs
// only Callers, Health, Metrics and Log.
func NewStatus(callers auth.Config, deps Deps) *http.Server {
	s := &server{Deps: deps, throttledLog: pace.Throttle(deps.Log)}
	return NewHTTPServer(withBrowserRules(Config{Config: callers}, s.statusRouter()), deps.Log)
}

// withBrowserRules adds CORS and the keyless guard, each only where it applies.
func withBrowserRules(cfg Config, handler http.Handler) http.Handler {
	originAllowed := func(*http.Request) bool { return false }
	if len(cfg.CORSOrigins) > 0 {
		policy := cors.New(cors.Options{
			AllowedOrigins: cfg.CORSOrigins,
			AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPatch},
			AllowedHeaders: []string{"*"}, // tracing libraries add their own
			ExposedHeaders: []string{"ETag", "Location", "Retry-After"},
			MaxAge:         int(preflightMaxAge.Seconds()),
		})
		handler, originAllowed = policy.Handler(handler), policy.OriginAllowed
	}
	if cfg.Keyless() {
		handler = guardKeyless(handler, originAllowed)
	}
	return handler
}
