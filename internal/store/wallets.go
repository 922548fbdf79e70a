package store

import (
	"context"
	"sort"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// WalletQuery is what wallets must have in common to be read together.
type WalletQuery struct {
	// WithBackend says that coupons of [issuance.AccessBackend] are included.
	WithBackend bool
	issuance.Cursor
}

// Wallet is a page of a user's rows, by coupon.
type Wallet struct {
	issuance.Page[issuance.Holding]
	// CutOff says that it may lack rows, and has to be read again by itself.
	CutOff bool
}

// Wallets reads the wallets of several users in one query, of as many rows as a full page
// for each would have. A user with far more than a page therefore cuts off those who sort
// later. A user who is alone is never cut off.
func (s *Store) Wallets(ctx context.Context, query WalletQuery, users []string) ([]Wallet, error) {
	perUser := query.Limit + 1
	limit := perUser * len(users)
	where := "user_id IN (?) AND coupon_id > ?"
	if !query.WithBackend {
		where += " AND (SELECT access FROM coupons WHERE id = coupon_id) <> 'backend'"
	}
	tail, args, err := sqlx.In(s.byUser+" WHERE "+where+" ORDER BY user_id, coupon_id LIMIT ?", users, query.After, limit)
	if err != nil {
		return nil, err
	}
	rows, err := queryHoldings(ctx, s.wallets, tail, args...)
	if err != nil {
		return nil, err
	}
	wallets := make([]Wallet, len(users))
	for i, user := range users {
		// Go and both databases order user IDs byte by byte.
		first := sort.Search(len(rows), func(n int) bool { return rows[n].UserID >= user })
		end := first
		for end < len(rows) && end-first < perUser && rows[end].UserID == user {
			end++
		}
		wallets[i].Page = page(rows[first:end], query.Cursor, func(h issuance.Holding) int64 { return h.CouponID })
		wallets[i].CutOff = end == limit && end-first < perUser
	}
	return wallets, nil
}

// Holding returns a user's row of a coupon, or [ErrNotIssued].
func (s *Store) Holding(ctx context.Context, couponID int64, user string) (issuance.Holding, error) {
	h, err := s.shared.holdings.Read(ctx, struct{}{}, userKey{couponID, user})
	if err == nil && h.UserID == "" {
		err = ErrNotIssued
	}
	return h, err
}

func (s *Store) readHoldings(ctx context.Context, _ struct{}, keys []userKey) ([]issuance.Holding, error) {
	found := make(holdingsByKey, len(keys))
	err := s.execAll(ctx, s.wallets, s.selectByKeys(keys, "", found.add))
	return inOrder(keys, found), err
}
