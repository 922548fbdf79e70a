package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// copyBytes is about how much one INSERT of a copy carries.
const copyBytes = 256 << 10

// copyTables copies every table of a SQLite store over its twin in MySQL. It takes the
// tables and columns from the schema, so a migration needs no change here.
func copyTables(ctx context.Context, from *sqlx.DB, to *sqlx.Conn, copied func(table string, rows int64)) error {
	var tables []string
	err := from.SelectContext(ctx, &tables, `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'coupond_migrations' ORDER BY name`)
	if err != nil {
		return err
	}
	for _, table := range tables {
		rows, err := copyTable(ctx, from, to, table)
		if err != nil {
			return fmt.Errorf("table %s: %w", table, err)
		}
		copied(table, rows)
	}
	return copySequences(ctx, from, to)
}

func copyTable(ctx context.Context, from *sqlx.DB, to *sqlx.Conn, table string) (rows int64, _ error) {
	var names columns
	if err := from.SelectContext(ctx, &names, "SELECT name FROM pragma_table_info(?)", table); err != nil {
		return 0, err
	}
	// It has rows from the migrations, or from an earlier try.
	if _, err := to.ExecContext(ctx, "TRUNCATE TABLE "+table); err != nil {
		return 0, err
	}
	var sent, stored checksum
	insert := &bulkInsert{conn: to, table: table, columns: names}
	err := eachRow(ctx, from, names.selectFrom(table), func(row []any) error {
		return insert.add(ctx, row, sent.add(row))
	})
	if err != nil {
		return 0, err
	}
	if err := insert.flush(ctx); err != nil {
		return 0, err
	}
	err = eachRow(ctx, to, names.selectFrom(table), func(row []any) error {
		stored.add(row)
		return nil
	})
	if err == nil && stored != sent {
		err = fmt.Errorf("the %d rows that MySQL gives back differ from the %d that were sent", stored.rows, sent.rows)
	}
	return sent.rows, err
}

// copySequences keeps MySQL from giving out an ID that the folder has used or skipped.
func copySequences(ctx context.Context, from *sqlx.DB, to *sqlx.Conn) error {
	var sequences []struct {
		Name string
		Seq  int64
	}
	if err := from.SelectContext(ctx, &sequences, "SELECT name, seq FROM sqlite_sequence"); err != nil {
		return err
	}
	for _, s := range sequences {
		if _, err := to.ExecContext(ctx, "ALTER TABLE "+s.Name+" AUTO_INCREMENT = "+digits(s.Seq+1)); err != nil {
			return err
		}
	}
	return nil
}

// eachRow streams a query's rows as the driver's own values.
func eachRow(ctx context.Context, db sqlx.QueryerContext, query string, visit func(row []any) error) error {
	rows, err := db.QueryxContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		row, err := rows.SliceScan()
		if err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// bulkInsert gathers rows into statements of about copyBytes.
type bulkInsert struct {
	conn    *sqlx.Conn
	table   string
	columns columns
	values  []any
	bytes   int
}

func (b *bulkInsert) add(ctx context.Context, row []any, bytes int) error {
	for _, value := range row {
		if blob, ok := value.([]byte); ok && blob == nil {
			value = []byte{} // SQLite's empty blob, which MySQL's driver would send as NULL
		}
		b.values = append(b.values, value)
	}
	b.bytes += bytes
	if b.bytes < copyBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *bulkInsert) flush(ctx context.Context) error {
	if len(b.values) == 0 {
		return nil
	}
	row := "(?" + strings.Repeat(",?", len(b.columns)-1) + ")"
	rows := row + strings.Repeat(","+row, len(b.values)/len(b.columns)-1)
	_, err := b.conn.ExecContext(ctx, "INSERT INTO "+b.table+" ("+strings.Join(b.columns, ", ")+") VALUES "+rows, b.values...)
	b.values, b.bytes = b.values[:0], 0
	return err
}

// checksum sums up rows, whatever their order and whichever driver read them.
type checksum struct {
	rows int64
	sum  uint64
}

// add returns about how many bytes the row has.
func (c *checksum) add(row []any) int {
	var text []byte
	for _, value := range row {
		switch value := value.(type) {
		case string, []byte:
			text = fmt.Appendf(text, "%q,", value)
		case time.Time:
			text = fmt.Appendf(text, "%s,", value.UTC().Format(time.RFC3339Nano))
		default:
			text = fmt.Appendf(text, "%v,", value)
		}
	}
	hash := sha256.Sum256(text)
	c.rows++
	c.sum += binary.BigEndian.Uint64(hash[:])
	return len(text)
}
