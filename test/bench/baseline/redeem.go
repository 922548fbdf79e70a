package baseline

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/gin-gonic/gin"
)

// lockHolding also tells whether an order was released, which saves a round trip.
const lockHolding = `SELECT ` + holdingColumns + `,
	EXISTS (SELECT 1 FROM releases r WHERE r.coupon_id = i.coupon_id AND r.user_id = i.user_id AND r.order_id = ?)
	FROM issuances i WHERE i.user_id = ? AND i.coupon_id = ? FOR UPDATE`

var (
	errReleased = refuse(http.StatusConflict, "ORDER_RELEASED", "the order was released")
	errSpent    = refuse(http.StatusConflict, "NOT_REDEEMABLE", "the issuance is redeemed, expired or revoked")
)

// orderChange is a redeem or a release under way, with the holding's row locked.
type orderChange struct {
	tx *sql.Tx
	holding
	order       string
	wasReleased bool
}

// forOrder returns the route that applies a change in a transaction of its own.
func (s *server) forOrder(apply func(*orderChange, context.Context) error) route[holding] {
	return func(ctx context.Context, c *gin.Context) (holding, error) {
		var body struct {
			OrderID string `json:"order_id"`
		}
		coupon, user, err := couponAndUser(c)
		if err != nil || c.ShouldBindJSON(&body) != nil || body.OrderID == "" {
			return holding{}, errInvalid
		}
		change := &orderChange{order: body.OrderID}
		err = transact(ctx, s.db, func(tx *sql.Tx) error {
			change.tx = tx
			if err := change.scan(tx.QueryRowContext(ctx, lockHolding, change.order, user, coupon), &change.wasReleased); err != nil {
				return err
			}
			return apply(change, ctx)
		})
		return change.holding, err
	}
}

func (o *orderChange) isHeldByOrder() bool { return o.OrderID != nil && *o.OrderID == o.order }

func (o *orderChange) redeem(ctx context.Context) error {
	switch {
	case o.wasReleased:
		return errReleased
	case o.isHeldByOrder():
		return nil
	case o.Status != "issued":
		return errSpent
	}
	o.Status, o.OrderID, o.RedeemedAt = "redeemed", &o.order, new(now())
	return o.save(ctx, "redeem")
}

func (o *orderChange) release(ctx context.Context) error {
	if o.wasReleased {
		return nil
	}
	_, err := o.tx.ExecContext(ctx, `INSERT INTO releases (coupon_id, user_id, order_id) VALUES (?, ?, ?)`, o.CouponID, o.UserID, o.order)
	if err != nil || !o.isHeldByOrder() {
		return err
	}
	o.Status, o.OrderID, o.RedeemedAt = "issued", nil, nil
	return o.save(ctx, "release")
}

// save writes the holding, and a line of history.
func (o *orderChange) save(ctx context.Context, action string) error {
	if _, err := o.tx.ExecContext(ctx, `UPDATE issuances SET status = ?, order_id = ?, redeemed_at = ? WHERE user_id = ? AND coupon_id = ?`,
		o.Status, o.OrderID, o.RedeemedAt, o.UserID, o.CouponID); err != nil {
		return err
	}
	_, err := o.tx.ExecContext(ctx, `INSERT INTO history (coupon_id, happened_at, action, user_id, order_id) VALUES (?, ?, ?, ?, ?)`,
		o.CouponID, now(), action, o.UserID, o.order)
	return err
}
