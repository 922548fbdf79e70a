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
	query, err := readQuery(c, "format", "user_id")
	if err != nil {
		return err
	}
	user, err := parseUserFilter(query)
	if err != nil {
		return err
	}
	switch query.Get("format") {
	case "csv":
		return s.export(c, coupon, user)
	case "", "json":
		return replyPage(c, query, showAsIs, func(ctx context.Context, at issuance.Cursor) (issuance.Page[issuance.Holding], error) {
			if user == "" {
				return s.Wallets.Issuances(ctx, coupon, at)
			}
			held, err := s.issuancesOf(ctx, coupon, user, at.After)
			return issuance.Page[issuance.Holding]{Items: held}, err
		})
	}
	return issuance.Invalid("format", `must be "json" or "csv"`)
}

// issuancesOf returns a user's issuances after a serial: one or none.
func (s *server) issuancesOf(ctx context.Context, coupon *issuance.Coupon, user string, after int64) ([]issuance.Holding, error) {
	held, err := s.Wallets.Holding(ctx, coupon, user)
	if issuance.CodeOf(err) == issuance.NotIssued {
		return nil, nil
	}
	if err != nil || held.Serial <= after {
		return nil, err
	}
	return []issuance.Holding{held}, nil
}

func (s *server) history(c *gin.Context, who caller) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	query, err := readQuery(c, "user_id")
	if err != nil {
		return err
	}
	user, err := parseUserFilter(query)
	if err != nil {
		return err
	}
	return replyPage(c, query, showAsIs, func(ctx context.Context, at issuance.Cursor) (issuance.Page[issuance.Event], error) {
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
