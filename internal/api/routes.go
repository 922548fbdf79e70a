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

// How long the shop may take. Audit and export grow with the coupon and have no limit.
const (
	callTimeout = 3 * time.Second
	editTimeout = 10 * time.Second
)

// handler answers a request, or returns why it cannot without having written.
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

		{post, "/coupons/:id/redeem", auth.Backend, s.onOrder(s.Wallets.Redeem)},
		{post, "/coupons/:id/release", auth.Backend, s.onOrder(s.Wallets.Release)},
		{post, "/coupons/:id/issue-batch", auth.Backend, s.claimMany},
		{get, "/metrics", auth.Backend, s.metrics},

		{post, "/coupons", auth.Operator, s.createCoupon},
		{get, "/coupons", auth.Operator, s.listCoupons},
		{patch, "/coupons/:id", auth.Operator, s.editCoupon},
		{post, "/coupons/:id/revoke", auth.Operator, s.revoke},
		{post, "/coupons/:id/archive", auth.Operator, s.archiveCoupon},
		{get, "/coupons/:id/issuances", auth.Operator, s.listIssuances},
		{get, "/coupons/:id/audit", auth.Operator, s.audit},
		{get, "/coupons/:id/history", auth.Operator, s.history},
		{get, "/coupons/:id/stats", auth.Operator, s.stats},
	}
}

func (s *server) router() *gin.Engine {
	quietGin()
	router := gin.New()
	router.RedirectTrailingSlash = false
	router.HandleMethodNotAllowed = true
	router.NoRoute(func(c *gin.Context) { refuse(c.Writer, notFound) })
	router.NoMethod(func(c *gin.Context) { refuse(c.Writer, methodNotAllowed) })
	for _, r := range s.routes() {
		router.Handle(r.method, r.path, s.admit(r))
	}

	// These look at no credential. Probes often use HEAD.
	getOrHead := []string{http.MethodGet, http.MethodHead}
	router.Match(getOrHead, "/healthz", healthz)
	router.Match(getOrHead, "/readyz", s.readyz)
	router.Match(getOrHead, "/openapi.yaml", serveOpenAPI)
	router.Match(getOrHead, consolePath, gin.WrapH(s.Console))
	router.Match(getOrHead, consolePath+"/*file", gin.WrapH(s.Console))
	return router
}

// admit lets the route's callers through, and writes every refusal.
func (s *server) admit(r route) gin.HandlerFunc {
	return func(c *gin.Context) {
		who, err := s.Callers.Identify(c.Request.Header)
		switch {
		case err != nil:
		case who.Role >= r.least:
			err = r.handle(c, caller(who))
		case who.Role == auth.Anonymous:
			err = auth.ErrNoCredential
		default:
			err = issuance.Refuse(forbidden, "this route needs "+credentialFor(r.least))
		}
		if err != nil {
			s.fail(c, err)
		}
	}
}

// coupon returns the coupon that the path names, unless it is hidden from the caller.
func (s *server) coupon(c *gin.Context, who caller) (*issuance.Coupon, error) {
	coupon, err := s.Coupons.Lookup(c.Request.Context(), c.Param("id"))
	if err == nil && who.sees(coupon) {
		return coupon, nil
	}
	if err == nil || issuance.CodeOf(err) == issuance.CouponNotFound {
		return nil, who.noSuchCoupon()
	}
	return nil, err
}

// toRead returns the context of a call that changes nothing.
func toRead(c *gin.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.Request.Context(), callTimeout)
}

// toChange returns a context that outlives the caller's connection, so that
// hanging up never leaves a change half made.
func toChange(c *gin.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(c.Request.Context()), timeout)
}
