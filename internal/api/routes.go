package api

import (
	"context"
	_ "embed"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

// OpenAPI describes every route.
//
//go:embed openapi.yaml
var OpenAPI string

// editTimeout is how long creating, editing or archiving a coupon may take. Audit and
// export grow with the coupon and have no limit; the rest has [issuance.AnswerWithin].
const editTimeout = 10 * time.Second

// handler either writes an answer, or writes nothing and returns an error.
type handler func(c *gin.Context, who caller) error

type route struct {
	method, path string
	least        auth.Role
	handle       handler
}

func (s *server) routes() []route {
	const get, post, patch = http.MethodGet, http.MethodPost, http.MethodPatch
	return []route{
		{post, "/coupons/:id/issue", auth.User, s.claim},
		{get, "/coupons/:id", auth.Anonymous, s.getCoupon},
		{get, "/wallet", auth.User, s.wallet},
		{get, "/wallet/:id", auth.User, s.walletItem},

		{post, "/coupons/:id/redeem", auth.Backend, s.withOrder(s.redeem)},
		{post, "/coupons/:id/release", auth.Backend, s.withOrder(s.Wallets.Release)},
		{post, "/coupons/:id/issue-batch", auth.Backend, s.claimMany},

		{post, "/coupons", auth.Operator, s.createCoupon},
		{get, "/coupons", auth.Operator, s.listCoupons},
		{patch, "/coupons/:id", auth.Operator, s.editCoupon},
		{post, "/coupons/:id/revoke", auth.Operator, s.revoke},
		{post, "/coupons/:id/archive", auth.Operator, s.archiveCoupon},
		{get, "/coupons/:id/issuances", auth.Operator, s.listIssuances},
		{get, "/coupons/:id/audit", auth.Operator, s.audit},
		{get, "/coupons/:id/history", auth.Operator, s.history},
		{get, "/coupons/:id/stats", auth.Operator, s.stats},
		{post, "/resume", auth.Operator, s.resume},
	}
}

var getOrHead = []string{http.MethodGet, http.MethodHead}

func (s *server) router() *gin.Engine {
	router := s.statusRouter()
	for _, r := range s.routes() {
		addRoute(router, r.path, s.ginHandler(r), r.method)
	}

	// These look at no credential.
	addRoute(router, "/openapi.yaml", serveOpenAPI, getOrHead...)
	router.Match(getOrHead, consolePath, gin.WrapH(s.Console))
	router.Match(getOrHead, consolePath+"/*file", gin.WrapH(s.Console))
	return router
}

// statusRouter has the routes that every long-running command serves.
func (s *server) statusRouter() *gin.Engine {
	quietGin()
	router := gin.New()
	router.RedirectTrailingSlash = false
	router.HandleMethodNotAllowed = true
	router.NoRoute(func(c *gin.Context) { refuse(c.Writer, notFound) })
	router.NoMethod(func(c *gin.Context) { refuse(c.Writer, methodNotAllowed) })

	addRoute(router, "/metrics", s.ginHandler(route{least: auth.Backend, handle: s.metrics}), http.MethodGet)
	// Probes send no credential, and often use HEAD.
	addRoute(router, "/healthz", healthz, getOrHead...)
	addRoute(router, "/readyz", s.readyz, getOrHead...)
	return router
}

// addRoute serves a path with and without a final slash. A redirect would not do, since
// many clients do not follow one with a POST.
func addRoute(router *gin.Engine, path string, handle gin.HandlerFunc, methods ...string) {
	router.Match(methods, path, handle)
	router.Match(methods, path+"/", handle)
}

// ginHandler serves a route, and writes its error as a refusal.
func (s *server) ginHandler(r route) gin.HandlerFunc {
	return func(c *gin.Context) {
		who, err := s.authorize(c, r.least)
		if err == nil {
			err = r.handle(c, who)
		}
		if err != nil {
			s.fail(c, err)
		}
	}
}

// authorize returns the caller, or refuses one who is below the least role.
func (s *server) authorize(c *gin.Context, least auth.Role) (caller, error) {
	arrived := time.Now()
	who, err := s.Callers.Identify(c.Request.Header)
	switch {
	case err != nil:
		return caller{}, err
	case who.Role >= least:
		return caller{who, arrived}, nil
	case who.Role == auth.Anonymous:
		return caller{}, auth.ErrNoCredential
	}
	return caller{}, issuance.Refuse(forbidden, "this route needs "+credentialFor(least))
}

// coupon returns the coupon that the path names, unless it is hidden from the caller.
func (s *server) coupon(c *gin.Context, who caller) (*issuance.Coupon, error) {
	coupon, err := s.Coupons.Lookup(c.Request.Context(), c.Param("id"), who.arrived)
	switch {
	case issuance.CodeOf(err) == issuance.CouponNotFound:
		return nil, who.noSuchCoupon()
	case err != nil:
		return nil, err
	case !who.sees(coupon):
		return nil, who.noSuchCoupon()
	}
	return coupon, nil
}

// readContext returns the context of a call that changes nothing.
func readContext(c *gin.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.Request.Context(), issuance.AnswerWithin)
}

// changeContext returns a context that outlives the caller's connection, so that
// hanging up never leaves a change half made.
func changeContext(c *gin.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(c.Request.Context()), timeout)
}
