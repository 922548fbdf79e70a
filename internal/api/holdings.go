package api

import (
	"context"
	"net/http"

	"github.com/gin-gonic/gin"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

func (s *server) wallet(c *gin.Context, who caller) error {
	user, err := who.user(c.Request)
	if err != nil {
		return err
	}
	if s.readLimiter.refuses(c.Writer, user, who.arrived) {
		return nil
	}
	query, err := readQuery(c)
	if err != nil {
		return err
	}
	at, err := parseCursor(query)
	if err != nil {
		return err
	}
	ctx, cancel := readContext(c)
	defer cancel()
	page, err := s.Wallets.Wallet(ctx, user, who.Role >= auth.Backend, at)
	if err != nil {
		return err
	}
	replyAppended(c, func(b []byte) []byte { return appendWallet(b, page) })
	return nil
}

func (s *server) walletItem(c *gin.Context, who caller) error {
	user, err := who.user(c.Request)
	if err != nil {
		return err
	}
	if s.readLimiter.refuses(c.Writer, user, who.arrived) {
		return nil
	}
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	ctx, cancel := readContext(c)
	defer cancel()
	holding, err := s.Wallets.Holding(ctx, coupon, user)
	if err != nil {
		return err
	}
	replyAppended(c, func(b []byte) []byte {
		return appendWalletItem(b, &issuance.WalletItem{Holding: holding, Coupon: coupon})
	})
	return nil
}

// transition is redeem or release with an order, or revoke with a reason.
type transition func(ctx context.Context, c *issuance.Coupon, user, argument string) (issuance.Holding, error)

// withOrder returns the handler of redeem or of release.
func (s *server) withOrder(apply transition) handler {
	return func(c *gin.Context, who caller) error {
		user, err := who.user(c.Request)
		if err != nil {
			return err
		}
		var request struct {
			OrderID requestID `json:"order_id"`
		}
		if err := readJSON(c, maxBodyBytes, &request); err != nil {
			return err
		}
		if err := issuance.CheckID("order_id", string(request.OrderID)); err != nil {
			return err
		}
		return s.applyTransition(c, who, apply, user, string(request.OrderID))
	}
}

// redeem refuses an order ID that may not be stored, unless it is stored already and
// this is a repeat.
func (s *server) redeem(ctx context.Context, c *issuance.Coupon, user, order string) (issuance.Holding, error) {
	if invalid := issuance.CheckNewID("order_id", order); invalid != nil {
		held, err := s.Wallets.Holding(ctx, c, user)
		if err == nil && string(held.OrderID) != order {
			err = invalid
		}
		return held, err
	}
	return s.Wallets.Redeem(ctx, c, user, order)
}

func (s *server) revoke(c *gin.Context, who caller) error {
	var request struct {
		UserID requestID `json:"user_id"`
		Reason *string   `json:"reason"` // both null and "" mean none
	}
	if err := readJSON(c, maxBodyBytes, &request); err != nil {
		return err
	}
	var reason string
	if request.Reason != nil {
		reason = *request.Reason
	}
	if err := issuance.CheckID("user_id", string(request.UserID)); err != nil {
		return err
	}
	if err := issuance.CheckReason(reason); err != nil {
		return err
	}
	return s.applyTransition(c, who, s.Wallets.Revoke, string(request.UserID), reason)
}

func (s *server) applyTransition(c *gin.Context, who caller, apply transition, user, argument string) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	ctx, cancel := changeContext(c, issuance.AnswerWithin)
	defer cancel()
	holding, err := apply(ctx, coupon, user, argument)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, holding)
}
