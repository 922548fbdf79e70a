package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
)

// After a switchover the old primary stays up with its connections open, and would go
// on answering reads from data that no longer changes. It differs from the primary in
// being read-only, so every statement is sent behind a check of that.

// onlyOnPrimary fails with erWrongValue on a server that is read-only, which stops the
// statement after it. Both travel in one packet, so the check costs no round trip. Any
// variable would do, and this one keeps its default. Aurora's readers have only
// innodb_read_only set, and from MariaDB 12 read_only is a word.
const onlyOnPrimary = "SET sql_notes = IF(CONCAT(@@read_only) IN ('0', 'OFF') AND NOT @@innodb_read_only, 'ON', 'read-only'); "

// errReadOnly is a [driver.ErrBadConn], so database/sql tries again on another connection.
var errReadOnly = fmt.Errorf("the server is read-only, so it is not the primary (%w)", driver.ErrBadConn)

// primaryConnector makes connections that work only while their server is the primary.
type primaryConnector struct {
	driver.Connector
	// demotions counts the times that a connection has found its server read-only. All
	// pools share it, so the first to notice retires the connections of all.
	demotions *atomic.Int64
}

func (c primaryConnector) Connect(ctx context.Context) (driver.Conn, error) {
	before := c.demotions.Load()
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &primaryConn{mysqlConn: conn.(mysqlConn), demotions: c.demotions, demotionsBefore: before}, nil
}

// mysqlConn is what database/sql uses of the driver's connection.
type mysqlConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type primaryConn struct {
	mysqlConn
	demotions       *atomic.Int64
	demotionsBefore int64
	// mustBegin says that a transaction has begun of which the server has not heard yet.
	mustBegin bool
}

func (c *primaryConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.mysqlConn.QueryContext(ctx, c.preamble()+query, args)
	return rows, c.noteResult(err)
}

func (c *primaryConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.mysqlConn.ExecContext(ctx, c.preamble()+query, args)
	return result, c.noteResult(err)
}

// preamble returns what is sent ahead of the next statement.
func (c *primaryConn) preamble() string {
	if c.mustBegin {
		return onlyOnPrimary + "START TRANSACTION; "
	}
	return onlyOnPrimary
}

func (c *primaryConn) noteResult(err error) error {
	if errors.Is(err, driver.ErrSkip) {
		return err // nothing was sent, and database/sql goes on to prepare the statement
	}
	c.mustBegin = false
	if !isMySQLError(err, erWrongValue) {
		return err
	}
	c.demotions.Add(1)
	return errReadOnly
}

// ResetSession is called before a connection is used again.
func (c *primaryConn) ResetSession(ctx context.Context) error {
	if c.demotions.Load() != c.demotionsBefore {
		return driver.ErrBadConn
	}
	return c.mysqlConn.ResetSession(ctx)
}
