package store

import (
	"context"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
)

// At no moment can both the folder and the database be served. The database has the
// table unfinished_copy from before its first row until the very end, and just before
// that end the folder gets the file movedFile. Both hold the ID of the copy, so that a
// move which stopped between the two can be finished, but only into that database.

const movedFile = "moved-to-mysql"

var (
	errUnfinishedCopy = errors.New("this database holds an unfinished copy; run coupond copy-store again")
	errMoved          = errors.New("coupond copy-store has moved this store to MySQL, and serving it here would sell its stock twice; " +
		"if that database was never served and is dropped, delete the file " + movedFile + " to use the folder again")
)

// Move moves the store in a data folder to an empty MySQL database.
type Move struct {
	Folder, DSN string
	// Roots are as for [OpenMySQL].
	Roots *x509.CertPool
	// Copied is told of each table once it is verified.
	Copied func(table string, rows int64)
}

// Run does the move. If it fails or is cut short, it can be run again.
func (m Move) Run(ctx context.Context) error {
	cfg, err := parseDSN(m.DSN, m.Roots)
	if err != nil {
		return fmt.Errorf("--mysql %w", err)
	}
	from := newStore(sqliteDialect)
	defer from.Close()
	if err := from.openFolder(ctx, m.Folder, Existing); err != nil {
		return fmt.Errorf("--data %s: %w", m.Folder, err)
	}
	to := newStore(mysqlDialect)
	defer to.Close()
	// As for a migration, one connection holds the lock and neither has a timeout.
	to.changes, err = to.mysqlPool(cfg, 2, new(atomic.Int64))
	if err == nil {
		err = m.move(ctx, from, to)
	}
	if err != nil {
		return fmt.Errorf("copying %s to mysql at %s: %w", m.Folder, cfg.Addr, err)
	}
	return nil
}

func (m Move) move(ctx context.Context, from, to *Store) error {
	conn, err := firstConn(ctx, to.changes)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := lockSchema(ctx, conn); err != nil {
		return err
	}
	movedBy, err := readMoved(m.Folder)
	if err != nil {
		return err
	}
	id, err := beginCopy(ctx, conn, from.Deployment, movedBy)
	if err != nil {
		return err
	}
	alreadyLocked := func() error { return nil }
	if err := to.migrate(ctx, to.changes, Migrate, alreadyLocked); err != nil {
		return err
	}
	if err := copyTables(ctx, from.reads, conn, m.Copied); err != nil {
		return err
	}
	if err := writeMoved(m.Folder, id); err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx, "DROP TABLE unfinished_copy")
	return err
}

// beginCopy claims an empty database for a deployment, or finds it claimed by an earlier
// try, and returns the copy's ID. MovedBy is the ID in the folder's movedFile, if any.
func beginCopy(ctx context.Context, conn *sqlx.Conn, deployment, movedBy string) (id string, _ error) {
	var tables struct{ Marks, Others int }
	err := conn.GetContext(ctx, &tables, `SELECT COALESCE(SUM(table_name = 'unfinished_copy'), 0) AS marks,
		COALESCE(SUM(table_name <> 'unfinished_copy'), 0) AS others FROM information_schema.tables WHERE table_schema = DATABASE()`)
	if err != nil {
		return "", err
	}
	var claimedFor string
	if tables.Marks > 0 {
		err := conn.QueryRowContext(ctx, "SELECT id, deployment FROM unfinished_copy").Scan(&id, &claimedFor)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return "", err
		}
	}
	switch {
	case movedBy != "" && movedBy != id:
		return "", errMoved
	case claimedFor == deployment:
		return id, nil
	case claimedFor != "":
		return "", errors.New("the database holds an unfinished copy of another folder")
	case tables.Others > 0:
		return "", errors.New("the database is not empty; it must have no tables")
	}
	if _, err := conn.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS unfinished_copy (id CHAR(16) PRIMARY KEY, deployment CHAR(16) NOT NULL)"); err != nil {
		return "", err
	}
	id = NewID()
	_, err = conn.ExecContext(ctx, "INSERT INTO unfinished_copy (id, deployment) VALUES (?, ?)", id, deployment)
	return id, err
}

// refuseUnfinishedCopy fails for a database that a move has claimed and not finished.
func refuseUnfinishedCopy(ctx context.Context, conn *sqlx.Conn) error {
	var unfinished bool
	err := conn.GetContext(ctx, &unfinished,
		"SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'unfinished_copy'")
	if unfinished {
		return errUnfinishedCopy
	}
	return err
}

// refuseMoved fails for a folder whose store has been moved.
func refuseMoved(folder string) error {
	movedBy, err := readMoved(folder)
	if movedBy != "" {
		return errMoved
	}
	return err
}

// readMoved returns "" for a folder that has not been moved. So it does for an empty
// file, which a move leaves only if it stops before it has opened the database to use.
func readMoved(folder string) (id string, _ error) {
	content, err := os.ReadFile(filepath.Join(folder, movedFile))
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	return string(content), err
}

// writeMoved returns once the file, and the folder's entry for it, are on disk.
func writeMoved(folder, id string) error {
	file, err := os.OpenFile(filepath.Join(folder, movedFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(id)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
