package api

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"coupond/issuance"
)

func (s *server) listIssuances(c *gin.Context, who caller) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	query, err := readQuery(c)
	if err != nil {
		return err
	}
	switch query.Get("format") {
	case "csv":
		return s.export(c, coupon)
	case "", "json":
		return replyPage(c, showAsIs, func(ctx context.Context, at issuance.Cursor) (issuance.Page[issuance.Holding], error) {
			return s.Wallets.Issuances(ctx, coupon, at)
		})
	}
	return issuance.Invalid("format", `must be "json" or "csv"`)
}

func (s *server) history(c *gin.Context, who caller) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	query, err := readQuery(c)
	if err != nil {
		return err
	}
	user := query.Get("user_id")
	if user != "" {
		if err := issuance.CheckID("user_id", user); err != nil {
			return err
		}
	}
	return replyPage(c, showAsIs, func(ctx context.Context, at issuance.Cursor) (issuance.Page[issuance.Event], error) {
		return s.Wallets.History(ctx, coupon, user, at)
	})
}

func (s *server) stats(c *gin.Context, who caller) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	ctx, cancel := readContext(c)
	defer cancel()
	stats, err := s.Coupons.Stats(ctx, coupon)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, showStats(stats))
}

func (s *server) audit(c *gin.Context, who caller) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	report, err := s.Audit(c.Request.Context(), coupon)
	renewWriteDeadline(c)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, report)
}

// renewWriteDeadline gives the client a whole writeTimeout from now, after work that
// may have taken longer. An expired deadline can be renewed if no write has hit it.
func renewWriteDeadline(c *gin.Context) {
	// This fails only on a closed connection, where the next write fails too.
	_ = http.NewResponseController(c.Writer).SetWriteDeadline(time.Now().Add(writeTimeout))
}
