package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	sqliteFile    = "coupond.db"
	sqliteReaders = 4
)

var sqliteDialect = dialect{
	goose: goose.DialectSQLite3, migrations: "migrations/sqlite",
	orNothing: " ON CONFLICT DO NOTHING",
	orUpdate:  " ON CONFLICT DO UPDATE SET ", inserted: "excluded.%s",
	deleteChunk: "DELETE FROM %s WHERE coupon_id = %[3]d AND (%[2]s) IN (SELECT %[2]s FROM %[1]s WHERE coupon_id = %[3]d LIMIT %[4]d)",
	nowMillis:   "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	insertRows:  250,
	isDuplicate: func(err error) bool {
		e, ok := errors.AsType[*sqlite.Error](err)
		return ok && (e.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE || e.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY)
	},
	// SQLite names a constraint's index by its table and its place there. This is one_each.
	byUser: " INDEXED BY sqlite_autoindex_issuances_2",
	isOversold: func(err error) bool {
		e, ok := errors.AsType[*sqlite.Error](err)
		return ok && e.Code() == sqlite3.SQLITE_CONSTRAINT_CHECK
	},
	// There is one writing connection.
	isTransient:   func(error) bool { return false },
	isLockTimeout: func(error) bool { return false },
	// SQLite has no code of its own for this.
	isMissingTable: func(err error) bool { return err != nil && strings.Contains(err.Error(), "no such table") },
}

// InFolder reports whether a data folder holds a store that has not been moved to MySQL.
func InFolder(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, sqliteFile))
	return folder != "" && err == nil && refuseMoved(folder) == nil
}

// OpenFolder opens the SQLite database in a data folder, which it locks until Close.
func OpenFolder(ctx context.Context, folder string, mode Mode) (*Store, error) {
	s := newStore(sqliteDialect)
	err := s.openFolder(ctx, folder, mode)
	if err == nil {
		err = refuseMoved(folder) // under the folder's lock, which a move holds
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("--data %s: %w", folder, err)
	}
	return s, nil
}

func (s *Store) openFolder(ctx context.Context, folder string, mode Mode) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	path := filepath.Join(folder, sqliteFile)
	if _, err := os.Stat(path); mode != Migrate && errors.Is(err, os.ErrNotExist) {
		return errNoStore
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(folder, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return errors.New("another coupond is using it")
	}
	s.closers = []io.Closer{lock}

	file := url.URL{
		Scheme: "file", Path: path,
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-16000)",
	}
	s.changes, err = s.sqlitePool(file, 1)
	if err != nil {
		return err
	}
	s.reads, err = s.sqlitePool(file, sqliteReaders)
	if err != nil {
		return err
	}
	s.wallets, err = s.sqlitePool(file, sqliteReaders)
	if err != nil {
		return err
	}
	// SQLite has one writer at a time, so all writing shares one connection.
	s.batches, s.heartbeat = s.changes, s.changes
	alreadyLocked := func() error { return nil }
	if err := s.migrate(ctx, s.changes, mode, alreadyLocked); err != nil {
		return err
	}
	// The lock proves that no earlier instance is alive.
	_, err = s.mark(ctx, "TRUE")
	return err
}

func (s *Store) sqlitePool(file url.URL, size int) (*sqlx.DB, error) {
	db, err := sqlx.Open("sqlite", file.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	s.closers = append([]io.Closer{db}, s.closers...) // the folder's lock is released last
	return db, nil
}
