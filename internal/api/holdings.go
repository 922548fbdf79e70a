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
	return replyPage(c, appendWalletItem, func(ctx context.Context, at issuance.Cursor) (issuance.Page[issuance.WalletItem], error) {
		return s.Wallets.Wallet(ctx, user, who.Role >= auth.Backend, at)
	})
}

func (s *server) walletItem(c *gin.Context, who caller) error {
	user, err := who.user(c.Request)
	if err != nil {
		return err
	}
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	ctx, cancel := toRead(c)
	defer cancel()
	holding, err := s.Wallets.Holding(ctx, coupon, user)
	if err != nil {
		return err
	}
	reply(c, http.StatusOK, issuance.WalletItem{Holding: holding, Coupon: coupon}, appendWalletItem)
	return nil
}

// transition is redeem or release with an order, or revoke with a reason.
type transition func(ctx context.Context, c *issuance.Coupon, user, argument string) (issuance.Holding, error)

func (s *server) onOrder(move transition) handler {
	return func(c *gin.Context, who caller) error {
		user, err := who.user(c.Request)
		if err != nil {
			return err
		}
		var order string
		if err := readBody(c, maxBodyBytes, fields{"order_id": into(&order, parseText)}); err != nil {
			return err
		}
		if err := issuance.CheckID("order_id", order); err != nil {
			return err
		}
		return s.moveHolding(c, who, move, user, order)
	}
}

func (s *server) revoke(c *gin.Context, who caller) error {
	var user, reason string
	known := fields{"user_id": into(&user, parseText), "reason": into(&reason, orNull(parseText))}
	if err := readBody(c, maxBodyBytes, known); err != nil {
		return err
	}
	if err := issuance.CheckID("user_id", user); err != nil {
		return err
	}
	if err := issuance.CheckReason(reason); err != nil {
		return err
	}
	return s.moveHolding(c, who, s.Wallets.Revoke, user, reason)
}

func (s *server) moveHolding(c *gin.Context, who caller, move transition, user, argument string) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	ctx, cancel := toChange(c, callTimeout)
	defer cancel()
	holding, err := move(ctx, coupon, user, argument)
	if err != nil {
		return err
	}
	reply(c, http.StatusOK, holding, appendHolding)
	return nil
}
