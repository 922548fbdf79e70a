package store

import (
	"context"
	"database/sql/driver"
)

// BeginTx leaves the start of a plain transaction to its first statement, which saves a
// round trip.
func (c *primaryConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if options != (driver.TxOptions{}) {
		return c.mysqlConn.BeginTx(ctx, options)
	}
	c.mustBegin = true
	return lazyTx{c}, nil
}

// PrepareContext makes sure that a prepared statement, which has no preamble, runs inside
// its transaction.
func (c *primaryConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if c.mustBegin {
		if _, err := c.ExecContext(ctx, "DO 0", nil); err != nil {
			return nil, err
		}
	}
	return c.mysqlConn.PrepareContext(ctx, query)
}

// lazyTx is a transaction that the server hears of with its first statement.
type lazyTx struct{ conn *primaryConn }

func (tx lazyTx) Commit() error   { return tx.end("COMMIT") }
func (tx lazyTx) Rollback() error { return tx.end("ROLLBACK") }

func (tx lazyTx) end(statement string) error {
	if tx.conn.mustBegin {
		tx.conn.mustBegin = false
		return nil
	}
	_, err := tx.conn.mysqlConn.ExecContext(context.Background(), statement, nil)
	return err
}
