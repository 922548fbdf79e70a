package baseline

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
)

const (
	holdingColumns = `i.coupon_id, i.user_id, i.serial, i.issued_at, i.expires_at, i.status, i.order_id, i.redeemed_at`
	selectWallet   = `SELECT ` + holdingColumns + `, c.coupon_key, c.name, c.metadata
		FROM issuances i JOIN coupons c ON c.id = i.coupon_id WHERE i.user_id = ?`
)

var errNotIssued = refuse(http.StatusNotFound, "NOT_ISSUED", "this user does not hold the coupon")

// holding is an issuance with what has become of it.
type holding struct {
	issuance
	Status     string     `json:"status"`
	OrderID    *string    `json:"order_id"`
	RedeemedAt *time.Time `json:"redeemed_at"`
}

// scanner is a row of a query.
type scanner interface{ Scan(into ...any) error }

// scan reads holdingColumns, and the columns after them into more.
func (h *holding) scan(row scanner, more ...any) error {
	into := []any{&h.CouponID, &h.UserID, &h.Serial, &h.IssuedAt, &h.ExpiresAt, &h.Status, &h.OrderID, &h.RedeemedAt}
	err := row.Scan(append(into, more...)...)
	if errors.Is(err, sql.ErrNoRows) {
		return errNotIssued
	}
	if h.Status == "issued" && h.ExpiresAt.Before(time.Now()) {
		h.Status = "expired"
	}
	return err
}

type walletItem struct {
	holding
	Key      *string         `json:"key"`
	Name     string          `json:"name"`
	Metadata json.RawMessage `json:"metadata"`
}

func scanWalletItem(row scanner) (item walletItem, _ error) {
	err := item.scan(row, &item.Key, &item.Name, (*[]byte)(&item.Metadata))
	return item, err
}

type walletPage struct {
	Items      []walletItem `json:"items"`
	NextCursor *string      `json:"next_cursor"`
}

// wallet is the first page of a user's issuances, in one query. It does not show a win
// that is still queued.
func (s *server) wallet(ctx context.Context, c *gin.Context) (page walletPage, _ error) {
	rows, err := s.db.QueryContext(ctx, selectWallet+` ORDER BY i.coupon_id LIMIT 100`, c.GetHeader(userHeader))
	if err != nil {
		return page, err
	}
	defer rows.Close()
	for rows.Next() {
		item, err := scanWalletItem(rows)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, item)
	}
	return page, rows.Err()
}

func (s *server) walletItem(ctx context.Context, c *gin.Context) (walletItem, error) {
	coupon, user, err := couponAndUser(c)
	if err != nil {
		return walletItem{}, err
	}
	return scanWalletItem(s.db.QueryRowContext(ctx, selectWallet+` AND i.coupon_id = ?`, user, coupon))
}
