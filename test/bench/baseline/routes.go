package baseline

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"
)

const userHeader = "X-User-Id"

func (s *server) router(ctx context.Context) (http.Handler, error) {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.GET("/readyz", doNothing)
	if s.Name == NoOp {
		router.POST("/coupons/:id/issue", doNothing)
		router.GET("/wallet", doNothing)
		router.POST("/coupons/:id/redeem", doNothing)
		return router, nil
	}
	decide, err := s.claim(ctx)
	if err != nil {
		return nil, err
	}
	router.POST("/coupons/:id/issue", handle(ctx, issue(decide)))
	router.GET("/wallet", handle(ctx, s.wallet))
	router.GET("/wallet/:id", handle(ctx, s.walletItem))
	router.POST("/coupons/:id/redeem", handle(ctx, s.forOrder((*orderChange).redeem)))
	router.POST("/coupons/:id/release", handle(ctx, s.forOrder((*orderChange).release)))
	return router, nil
}

var fixedWin = []byte(`{"coupon_id":1,"user_id":"u-0000000000000","serial":1,` +
	`"issued_at":"2027-01-05T01:00:00.407Z","expires_at":"2027-01-12T01:00:00.407Z"}`)

func doNothing(c *gin.Context) { c.Data(http.StatusOK, "application/json", fixedWin) }

// route returns the answer to a request, or a refusal as its error.
type route[Answer any] func(context.Context, *gin.Context) (Answer, error)

// handle passes on a context that is never cancelled: it spares the SQL driver a
// watcher for each call, and a client that hangs up does not undo a win.
func handle[Answer any](ctx context.Context, serve route[Answer]) gin.HandlerFunc {
	return func(c *gin.Context) {
		answer, err := serve(ctx, c)
		if err == nil {
			c.JSON(http.StatusOK, answer)
			return
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			refused = refuse(http.StatusServiceUnavailable, "UNAVAILABLE", err.Error())
		}
		c.Header("Content-Type", "application/problem+json")
		c.JSON(refused.Status, refused)
	}
}

func couponAndUser(c *gin.Context) (coupon int64, user string, _ error) {
	coupon, err := strconv.ParseInt(c.Param("id"), 10, 64)
	user = c.GetHeader(userHeader)
	if err != nil || user == "" {
		return 0, "", errInvalid
	}
	return coupon, user, nil
}

func issue(decide claim) route[*issuance] {
	return func(ctx context.Context, c *gin.Context) (*issuance, error) {
		coupon, user, err := couponAndUser(c)
		if err != nil {
			return nil, err
		}
		at := now()
		win := &issuance{CouponID: coupon, UserID: user, IssuedAt: at, ExpiresAt: at.Add(validity)}
		return win, decide(ctx, win)
	}
}
