package baseline

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/redis/go-redis/v9"
)

// rowsPerInsert keeps a statement within MySQL's 65,535 parameters.
const rowsPerInsert = 10_000

// The tables have the columns that coupond's are documented to have, so one set
// of queries checks both. Like coupond's, issuances has two indexes.
var schema = []string{
	`CREATE TABLE coupons (
		id BIGINT PRIMARY KEY AUTO_INCREMENT,
		coupon_key VARBINARY(128),
		name VARCHAR(600) NOT NULL DEFAULT 'Benchmark',
		metadata VARCHAR(1000) NOT NULL DEFAULT '{}',
		total_quantity BIGINT NOT NULL,
		issued_quantity BIGINT NOT NULL DEFAULT 0,
		version BIGINT NOT NULL DEFAULT 0,
		starts_at DATETIME NOT NULL DEFAULT '2000-01-01',
		ends_at DATETIME NOT NULL DEFAULT '9999-01-01')`,
	`CREATE TABLE issuances (
		id BIGINT PRIMARY KEY AUTO_INCREMENT,
		coupon_id BIGINT NOT NULL,
		serial BIGINT NOT NULL,
		user_id VARBINARY(128) NOT NULL,
		issued_at DATETIME(3) NOT NULL,
		expires_at DATETIME(3),
		status ENUM('issued', 'redeemed', 'revoked') NOT NULL DEFAULT 'issued',
		order_id VARBINARY(128),
		redeemed_at DATETIME(3),
		UNIQUE (user_id, coupon_id))`,
	`CREATE TABLE releases (
		coupon_id BIGINT NOT NULL,
		user_id VARBINARY(128) NOT NULL,
		order_id VARBINARY(128) NOT NULL,
		PRIMARY KEY (coupon_id, user_id, order_id))`,
	`CREATE TABLE history (
		id BIGINT PRIMARY KEY AUTO_INCREMENT,
		coupon_id BIGINT NOT NULL,
		happened_at DATETIME(3) NOT NULL,
		action VARCHAR(16) NOT NULL,
		user_id VARBINARY(128) NOT NULL,
		order_id VARBINARY(128) NOT NULL,
		KEY (coupon_id, user_id))`,
}

// Seeder does for the baselines what coupond's operator routes do.
type Seeder struct {
	DB    *sqlx.DB
	Redis *redis.Client
}

// Migrate makes the tables in an empty database.
func (s Seeder) Migrate(ctx context.Context) error {
	for _, statement := range schema {
		if _, err := s.DB.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Create makes count open coupons, at most 65,535, and returns their IDs.
func (s Seeder) Create(ctx context.Context, count int, total int64) ([]int64, error) {
	rows := make([]struct{ Total int64 }, count)
	for i := range rows {
		rows[i].Total = total
	}
	result, err := s.DB.NamedExecContext(ctx, `INSERT INTO coupons (total_quantity) VALUES (:total)`, rows)
	if err != nil {
		return nil, err
	}
	first, err := result.LastInsertId()
	if err != nil {
		return nil, err
	}
	ids, pipeline := make([]int64, count), s.Redis.Pipeline()
	for i := range ids {
		ids[i] = first + int64(i)
		pipeline.Set(ctx, key(ids[i], "total"), total, 0)
	}
	_, err = pipeline.Exec(ctx)
	return ids, err
}

// Grant makes users the first holders of a new coupon.
func (s Seeder) Grant(ctx context.Context, coupon int64, users []string) error {
	wins, at := make([]issuance, len(users)), now()
	for i, user := range users {
		wins[i] = issuance{CouponID: coupon, UserID: user, Serial: int64(i + 1), IssuedAt: at, ExpiresAt: at.Add(validity)}
	}
	for chunk := range slices.Chunk(wins, rowsPerInsert) {
		if _, err := s.DB.NamedExecContext(ctx, `INSERT INTO issuances (coupon_id, serial, user_id, issued_at, expires_at)
			VALUES (:couponid, :serial, :userid, :issuedat, :expiresat)`, chunk); err != nil {
			return err
		}
	}
	if _, err := s.DB.ExecContext(ctx, `UPDATE coupons SET issued_quantity = ? WHERE id = ?`, len(users), coupon); err != nil {
		return err
	}
	return s.Redis.SAdd(ctx, key(coupon, "holders"), users).Err()
}
