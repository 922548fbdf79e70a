package store

import (
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// The server's error numbers.
const (
	// erRecordChanged is MariaDB's, under innodb_snapshot_isolation: a row that the
	// transaction locks has changed since its first read. coupond turns that off
	// at its start, but a server may be upgraded later.
	erRecordChanged   = 1020
	erDuplicate       = 1062
	erSyntax          = 1064
	erNoSuchTable     = 1146
	erUnknownVariable = 1193
	erLockTimeout     = 1205
	erDeadlock        = 1213
	erWrongValue      = 1231
	// A CHECK has failed, in MySQL and in MariaDB.
	erCheckViolated    = 3819
	erConstraintFailed = 4025
)

func isMySQLError(err error, numbers ...uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, e.Number)
}
