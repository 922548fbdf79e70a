package baseline

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/go-sql-driver/mysql"
)

const (
	selectCoupon = `SELECT total_quantity, issued_quantity, version, starts_at, ends_at FROM coupons WHERE id = ?`
	duplicateKey = 1062
)

type coupon struct {
	id, total, issued, version int64
}

// scanOpen reads a coupon and refuses the claim if it is outside the window.
func scanOpen(row *sql.Row, win *issuance) (coupon, error) {
	c := coupon{id: win.CouponID}
	var starts, ends time.Time
	if err := row.Scan(&c.total, &c.issued, &c.version, &starts, &ends); err != nil {
		return c, err
	}
	if win.IssuedAt.Before(starts) || !win.IssuedAt.Before(ends) {
		return c, errEnded
	}
	return c, nil
}

// scanInStock is scanOpen that also wants stock, and gives win the next serial.
func scanInStock(row *sql.Row, win *issuance) (coupon, error) {
	c, err := scanOpen(row, win)
	if err == nil && c.issued >= c.total {
		err = errSoldOut
	}
	win.Serial = c.issued + 1
	return c, err
}

// A counter takes one unit of the stock that c was seen to have.
type counter func(ctx context.Context, tx *sql.Tx, c coupon) error

func addOne(ctx context.Context, tx *sql.Tx, c coupon) error {
	_, err := tx.ExecContext(ctx, `UPDATE coupons SET issued_quantity = issued_quantity + 1 WHERE id = ?`, c.id)
	return err
}

// set saves the count as an ORM would, trusting a lock to have kept it current.
func set(ctx context.Context, tx *sql.Tx, c coupon) error {
	_, err := tx.ExecContext(ctx, `UPDATE coupons SET issued_quantity = ? WHERE id = ?`, c.issued+1, c.id)
	return err
}

func setIfUnchanged(ctx context.Context, tx *sql.Tx, c coupon) error {
	result, err := tx.ExecContext(ctx,
		`UPDATE coupons SET issued_quantity = ?, version = version + 1 WHERE id = ? AND version = ?`,
		c.issued+1, c.id, c.version)
	if err != nil {
		return err
	}
	if changed, _ := result.RowsAffected(); changed == 0 { // the driver never fails here
		return errContended
	}
	return nil
}

// checked reads, checks and then writes, holding no SQL lock in between.
func (s *server) checked(count counter) claim {
	return func(ctx context.Context, win *issuance) error {
		c, err := scanInStock(s.db.QueryRowContext(ctx, selectCoupon, win.CouponID), win)
		if err != nil {
			return err
		}
		time.Sleep(s.Stall)
		return transact(ctx, s.db, func(tx *sql.Tx) error {
			if err := count(ctx, tx, c); err != nil {
				return err
			}
			return insert(ctx, tx, win)
		})
	}
}

func (s *server) pessimistic(ctx context.Context, win *issuance) error {
	return transact(ctx, s.db, func(tx *sql.Tx) error {
		if _, err := scanInStock(tx.QueryRowContext(ctx, selectCoupon+" FOR UPDATE", win.CouponID), win); err != nil {
			return err
		}
		return insertAndCount(ctx, tx, win)
	})
}

func (s *server) conditional(ctx context.Context, win *issuance) error {
	return transact(ctx, s.db, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, `UPDATE coupons SET issued_quantity = LAST_INSERT_ID(issued_quantity + 1)
			WHERE id = ? AND issued_quantity < total_quantity AND starts_at <= ? AND ? < ends_at`,
			win.CouponID, win.IssuedAt, win.IssuedAt)
		if err != nil {
			return err
		}
		win.Serial, _ = result.LastInsertId() // the driver never fails here
		if win.Serial == 0 {
			return errSoldOut
		}
		return insert(ctx, tx, win)
	})
}

// store writes a win that Redis has decided, in a commit of its own.
func store(ctx context.Context, db *sql.DB, win *issuance) error {
	return transact(ctx, db, func(tx *sql.Tx) error { return insertAndCount(ctx, tx, win) })
}

// insertAndCount counts last, so that the coupon's row is locked for the least time.
func insertAndCount(ctx context.Context, tx *sql.Tx, win *issuance) error {
	if err := insert(ctx, tx, win); err != nil {
		return err
	}
	return addOne(ctx, tx, coupon{id: win.CouponID})
}

func insert(ctx context.Context, tx *sql.Tx, win *issuance) error {
	_, err := tx.ExecContext(ctx,
		`INSERT INTO issuances (coupon_id, serial, user_id, issued_at, expires_at) VALUES (?, ?, ?, ?, ?)`,
		win.CouponID, win.Serial, win.UserID, win.IssuedAt, win.ExpiresAt)
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok && failure.Number == duplicateKey {
		return errDuplicate
	}
	return err
}

func transact(ctx context.Context, db *sql.DB, do func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}
