package store

import (
	"context"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"coupond/issuance"
)

const (
	dialTimeout = 2 * time.Second
	// ioTimeout ends a wait on a server that has gone silent.
	ioTimeout = 15 * time.Second
	// migrationWait is how long, in seconds, an instance waits for another's migrations.
	migrationWait = 600
	// PoolSize is the most connections for each kind of work.
	PoolSize = 16
)

var mysqlDialect = dialect{
	goose: goose.DialectMySQL, migrations: "migrations/mysql",
	forUpdate: " FOR UPDATE", orNothing: " ON DUPLICATE KEY UPDATE id = id",
	skipLocked: " SKIP LOCKED", orUpdate: " ON DUPLICATE KEY UPDATE ", inserted: "VALUES(%s)",
	byUser:          " FORCE INDEX (one_each)",
	byPrimaryKey:    " FORCE INDEX (PRIMARY)",
	deleteChunk:     "DELETE FROM %s WHERE coupon_id = %[3]d ORDER BY coupon_id, %[2]s LIMIT %[4]d",
	nowMillis:       "CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)",
	snapshot:        sql.LevelRepeatableRead,
	insertRows:      5000,
	joinsStatements: true,
	isDuplicate:     func(err error) bool { return isMySQLError(err, erDuplicate) },
	isOversold:      func(err error) bool { return isMySQLError(err, erCheckViolated, erConstraintFailed) },
	isTransient: func(err error) bool {
		return isMySQLError(err, erDeadlock, erRecordChanged) || errors.Is(err, driver.ErrBadConn)
	},
	isLockTimeout:  func(err error) bool { return isMySQLError(err, erLockTimeout) },
	isMissingTable: func(err error) bool { return isMySQLError(err, erNoSuchTable) },
}

// OpenMySQL opens the database of a driver DSN or a mysql:// URL.
// Roots, if not nil, turn TLS on and replace the system's. Errors never quote the DSN.
func OpenMySQL(ctx context.Context, dsn string, roots *x509.CertPool, mode Mode) (*Store, error) {
	cfg, err := parseDSN(dsn, roots)
	if err != nil {
		return nil, fmt.Errorf("--mysql %w", err)
	}
	s := newStore(mysqlDialect)
	if err := s.connect(ctx, cfg, mode); err != nil {
		s.Close()
		return nil, fmt.Errorf("mysql at %s: %w", cfg.Addr, err)
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, cfg *mysql.Config, mode Mode) error {
	demotions := new(atomic.Int64)
	// A migration may be slow, so it gets connections without the timeouts.
	migrating, err := s.mysqlPool(cfg, 2, demotions)
	if err != nil {
		return err
	}
	defer migrating.Close()
	if err := s.migrateAlone(ctx, migrating, mode); err != nil {
		return err
	}
	if err := turnOffSnapshotIsolation(ctx, migrating, cfg); err != nil {
		return err
	}

	cfg.ReadTimeout, cfg.WriteTimeout = ioTimeout, ioTimeout
	// The server drops a client that is silent for a lease, which frees a frozen
	// instance's row locks.
	lease := seconds(issuance.InstanceLease)
	maps.Copy(cfg.Params, map[string]string{"wait_timeout": lease, "net_read_timeout": lease, "net_write_timeout": lease})
	for _, pool := range []struct {
		db       **sqlx.DB
		size     int
		lockWait time.Duration
	}{
		{&s.wallets, PoolSize / 2, lockPatience},
		{&s.reads, PoolSize, lockPatience},
		{&s.changes, PoolSize, lockWait},
		{&s.batches, PoolSize, lockWait},
		{&s.heartbeat, PoolSize / 2, lockPatience},
	} {
		cfg.Params["innodb_lock_wait_timeout"] = seconds(pool.lockWait)
		*pool.db, err = s.mysqlPool(cfg, pool.size, demotions)
		if err != nil {
			return err
		}
	}
	return nil
}

// turnOffSnapshotIsolation does so for cfg's sessions, on a MariaDB that has it. It fails
// each transaction that has waited for a busy row with erRecordChanged, so that of many
// only one would get through at each try. Ours lock what they rely on, and do not need it.
func turnOffSnapshotIsolation(ctx context.Context, db *sqlx.DB, cfg *mysql.Config) error {
	const variable = "innodb_snapshot_isolation"
	_, err := db.ExecContext(ctx, "SET "+variable+" = OFF")
	if isMySQLError(err, erUnknownVariable) {
		return nil
	}
	cfg.Params[variable] = "OFF"
	return err
}

func seconds(d time.Duration) string { return digits(int64(d / time.Second)) }

func (s *Store) mysqlPool(cfg *mysql.Config, size int, demotions *atomic.Int64) (*sqlx.DB, error) {
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	db := sqlx.NewDb(sql.OpenDB(primaryConnector{connector, demotions}), "mysql")
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(issuance.InstanceLease * 2 / 5) // well before the server would drop it
	s.closers = append(s.closers, db)
	return db, nil
}

// migrateAlone migrates while no other instance does. MySQL holds the lock until the
// caller closes db.
func (s *Store) migrateAlone(ctx context.Context, db *sqlx.DB, mode Mode) error {
	conn, err := firstConn(ctx, db)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := s.refuseOldServer(ctx, conn); err != nil {
		return err
	}
	if err := refuseUnfinishedCopy(ctx, conn); err != nil {
		return err
	}
	return s.migrate(ctx, db, mode, func() error {
		if err := lockSchema(ctx, conn); err != nil {
			return err
		}
		return refuseUnfinishedCopy(ctx, conn) // one may have had the lock meanwhile
	})
}

// refuseOldServer fails before a migration, and so while the last release can still be run.
func (s *Store) refuseOldServer(ctx context.Context, conn *sqlx.Conn) error {
	_, err := conn.ExecContext(ctx, "SELECT 1 FROM DUAL"+s.forUpdate+s.skipLocked)
	if isMySQLError(err, erSyntax) {
		return errors.New("the server does not know SKIP LOCKED; coupond needs MySQL 8.0 or MariaDB 10.6, or later")
	}
	return err
}

// firstConn connects to a server that may not be there.
func firstConn(ctx context.Context, db *sqlx.DB) (*sqlx.Conn, error) {
	connecting, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	conn, err := db.Connx(connecting)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("did not answer within %s", 2*dialTimeout)
	}
	return conn, err
}

// lockSchema keeps others from migrating the database for as long as conn lives.
func lockSchema(ctx context.Context, conn *sqlx.Conn) error {
	var locked bool
	if err := conn.GetContext(ctx, &locked, "SELECT GET_LOCK(LEFT(CONCAT('coupond:', DATABASE()), 64), ?)", migrationWait); err != nil {
		return err
	}
	if !locked {
		return errors.New("another instance has been migrating for too long")
	}
	return nil
}
