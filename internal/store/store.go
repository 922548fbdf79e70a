// Package store is the SQL database, coupond's lasting record: MySQL or MariaDB,
// or SQLite in embedded mode. Its unique keys and checks refuse overselling and a
// second issuance for one user, even if the gate were to allow them.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"coupond/issuance"
)

// transactTries is the most times that a transaction is run while its failures are transient.
// There is no pause between them: a deadlock is over once its loser has rolled back.
const transactTries = 5

//go:embed migrations
var migrations embed.FS

// dialect is what differs between MySQL and SQLite.
type dialect struct {
	goose      goose.Dialect
	migrations string
	// forUpdate makes a SELECT lock its rows, and orNothing makes an INSERT skip
	// rows that exist. Both go at the end of the statement.
	forUpdate, orNothing string
	// skipLocked follows forUpdate, and leaves out the rows that others have locked.
	skipLocked string
	// orUpdate makes an INSERT set some columns of the rows that exist, and inserted is
	// the format of the value that it was given for a column.
	orUpdate, inserted string
	// byPrimaryKey follows a table's name. It keeps a statement that locks rows by ID
	// from scanning a small table, which would lock the other rows too.
	byPrimaryKey string
	// byUser follows the name of the issuances table. It makes a statement find rows by
	// their user, where SQLite would read every row of the coupon.
	byUser string
	// deleteChunk is the format of a statement that deletes some of a coupon's rows. It
	// takes the table, the columns of an index after coupon_id, the coupon and a limit.
	deleteChunk string
	// nowMillis is the database's clock.
	nowMillis string
	// snapshot is the isolation under which several reads see one moment.
	snapshot sql.IsolationLevel
	// joinsStatements says that several statements can be sent as one.
	joinsStatements bool
	// insertRows is the most rows in one INSERT.
	insertRows                                             int
	isDuplicate, isOversold, isMissingTable, isLockTimeout func(error) bool
	// isTransient says that a transaction failed before its commit, and may well
	// succeed if it is run again at once.
	isTransient func(error) bool
}

// Mode says whether opening a store may make or upgrade it.
type Mode int

// The modes. A command that only inspects or repairs must not make a store: on one that
// it had just made, every check would pass.
const (
	Migrate  Mode = iota // makes or upgrades
	Upgrade              // only upgrades
	Existing             // does neither
)

var errNoStore = errors.New("there is no store of this version here; check --redis and --mysql, or --data, or run coupond serve first")

// IsAbsent reports whether a store was not opened because its mode may not make one.
func IsAbsent(err error) bool { return errors.Is(err, errNoStore) }

// Store is an open, migrated database.
type Store struct {
	// Deployment is the random ID that this database was given when it was made.
	Deployment string

	dialect
	// Each kind of work has its own connections, so that none can starve another: users'
	// queries, other queries, transactions for requests, the writer's batches, and the heartbeat.
	wallets, reads, changes, batches, heartbeat *sqlx.DB
	closers                                     []io.Closer
	shared                                      sharedCalls
	// repeating says that a queue's next batch may well have rows that are stored already.
	repeating atomic.Bool
	locked    lockedCoupons
	// lastTick is the count of [Ticks] that this process saw last.
	lastTick atomic.Int64
}

// newStore returns a store that has no connections yet.
func newStore(d dialect) *Store {
	s := &Store{dialect: d}
	s.shared = newSharedCalls(s)
	return s
}

// NewID returns 16 random hex digits: the ID of a deployment, coupon or instance.
func NewID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// migrate brings the schema up to date and reads the deployment's ID. It calls lock,
// which keeps other instances from migrating, only if there is something to do.
func (s *Store) migrate(ctx context.Context, db *sqlx.DB, mode Mode, lock func() error) error {
	files, err := fs.Sub(migrations, s.migrations)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(s.goose, db.DB, files, goose.WithTableName("coupond_migrations"))
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	latest := sources[len(sources)-1].Version

	deployment, version, err := readDeployment(ctx, db)
	isEmpty := s.isMissingTable(err) || errors.Is(err, sql.ErrNoRows)
	if err != nil && !isEmpty {
		return err
	}
	if isEmpty || version < latest {
		if mode == Existing || mode == Upgrade && isEmpty {
			return errNoStore
		}
		if err := lock(); err != nil {
			return err
		}
		if err := s.requireNoOlderInstances(ctx, db, latest); err != nil {
			return err
		}
		if err := s.upgrade(ctx, db, provider); err != nil {
			return err
		}
		deployment, version, err = readDeployment(ctx, db)
		if err != nil {
			return err
		}
	}
	if version > latest {
		return fmt.Errorf("the schema is at version %d, and this coupond knows only %d; upgrade it", version, latest)
	}
	s.Deployment = deployment
	return nil
}

// readDeployment returns the deployment's ID and the version of its schema.
func readDeployment(ctx context.Context, db *sqlx.DB) (id string, version int64, err error) {
	err = db.QueryRowContext(ctx, "SELECT id, (SELECT MAX(version_id) FROM coupond_migrations) FROM deployment").Scan(&id, &version)
	return id, version, err
}

// requireNoOlderInstances keeps a migration from pulling the tables from under a running
// instance. The version is read again, since another instance may just have migrated.
func (s *Store) requireNoOlderInstances(ctx context.Context, db *sqlx.DB, latest int64) error {
	if _, version, err := readDeployment(ctx, db); err != nil || version >= latest {
		return nil // the database is new, or up to date
	}
	err := requireNoInstances(ctx, db)
	if errors.Is(err, errInstancesRun) {
		return errors.New("an older coupond is running on this database, whose schema must change; stop every older instance and writer, and then start this one")
	}
	return err
}

// upgrade runs the migrations, and gives the deployment an ID unless it has one.
func (s *Store) upgrade(ctx context.Context, db *sqlx.DB, provider *goose.Provider) error {
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	_, err := db.ExecContext(ctx, "INSERT INTO deployment (singleton, id, revision) VALUES (1, ?, 0)", NewID())
	if s.isDuplicate(err) {
		return nil
	}
	return err
}

// tryTransaction is [Store.transact] that gives up on a lock with [issuance.ErrLocked].
func (s *Store) tryTransaction(ctx context.Context, db *sqlx.DB, work func(*sqlx.Tx) error) (err error) {
	for range transactTries {
		err = transactOnce(ctx, db, work)
		if !s.isTransient(err) {
			break
		}
	}
	if s.isLockTimeout(err) {
		return issuance.ErrLocked
	}
	return err
}

func transactOnce(ctx context.Context, db *sqlx.DB, work func(*sqlx.Tx) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	failure := work(tx)
	// The driver's COMMIT and ROLLBACK ignore the context. They run in a goroutine, or
	// a silent server would hold the caller until the socket times out.
	ended := make(chan error, 1)
	go func() {
		if failure != nil {
			ended <- tx.Rollback()
		} else {
			ended <- tx.Commit()
		}
	}()
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if failure == nil && err != nil {
		return issuance.Unknown(fmt.Errorf("commit: %w", err))
	}
	return failure
}

// execCount runs a statement and returns how many rows it changed.
func execCount(ctx context.Context, db sqlx.ExecerContext, query string, args ...any) (int64, error) {
	result, err := db.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Close closes the database. Every commit is durable already, so it cannot fail in
// a way that matters.
func (s *Store) Close() {
	for _, c := range s.closers {
		_ = c.Close()
	}
}
