package store

import (
	"context"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// walletQuery is what wallets must have in common to share a query.
type walletQuery struct {
	withBackend bool
	issuance.Cursor
}

// walletRows is a user's rows by coupon, up to one more than a page.
type walletRows struct {
	rows []issuance.Holding
	// cutOff says that the query's limit came first, so there may be more.
	cutOff bool
}

// Wallet returns a page of a user's rows by coupon. It leaves out coupons of
// [issuance.AccessBackend] unless withBackend is set.
func (s *Store) Wallet(ctx context.Context, user string, withBackend bool, cursor issuance.Cursor) (issuance.Page[issuance.Holding], error) {
	query := walletQuery{withBackend, cursor}
	wallet, err := s.sharedWallets.Read(ctx, query, user)
	if wallet.cutOff {
		var alone []walletRows
		if alone, err = s.readWallets(ctx, query, []string{user}); err == nil {
			wallet = alone[0]
		}
	}
	return page(wallet.rows, cursor, func(h issuance.Holding) int64 { return h.CouponID }), err
}

// readWallets reads as many rows as a full page for each user would have. A user with far
// more than a page therefore cuts off those who sort later, but never the first.
func (s *Store) readWallets(ctx context.Context, query walletQuery, users []string) ([]walletRows, error) {
	perUser := query.Limit + 1
	limit := perUser * len(users)
	tail, args, err := sqlx.In(s.byUser+` WHERE user_id IN (?) AND coupon_id > ?
		AND (? OR (SELECT access FROM coupons WHERE id = coupon_id) <> 'backend') ORDER BY user_id, coupon_id LIMIT ?`,
		users, query.After, query.withBackend, limit)
	if err != nil {
		return nil, err
	}
	byUser := make(map[string][]issuance.Holding, len(users))
	read, lastUser := 0, ""
	err = scanHoldings(ctx, s.wallets, func(h issuance.Holding) {
		read, lastUser = read+1, h.UserID
		if rows := byUser[h.UserID]; len(rows) < perUser {
			byUser[h.UserID] = append(rows, h)
		}
	}, tail, args...)

	wallets := make([]walletRows, len(users))
	for i, user := range users {
		// Go and both databases order user IDs byte by byte.
		rows := byUser[user]
		wallets[i] = walletRows{rows, read == limit && user >= lastUser && len(rows) < perUser}
	}
	return wallets, err
}

// Holding returns a user's row of a coupon, or [ErrNotIssued].
func (s *Store) Holding(ctx context.Context, couponID int64, user string) (issuance.Holding, error) {
	h, err := s.sharedHoldings.Read(ctx, struct{}{}, userKey{couponID, user})
	if err == nil && h.UserID == "" {
		err = ErrNotIssued
	}
	return h, err
}

func (s *Store) readHoldings(ctx context.Context, _ struct{}, keys []userKey) ([]issuance.Holding, error) {
	found := make(holdingsByKey, len(keys))
	err := s.execAll(ctx, s.wallets, s.selectByKeys(keys, "", found.add))
	holdings := make([]issuance.Holding, len(keys))
	for i, key := range keys {
		holdings[i] = found[key]
	}
	return holdings, err
}
