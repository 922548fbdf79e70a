package store

import (
	"database/sql"
	"database/sql/driver"
	"strconv"
	"time"

	"coupond/issuance"
)

// nullable is a column whose NULL is Go's zero value.
type nullable[T comparable] struct{ v T }

func null[T comparable](v T) nullable[T] { return nullable[T]{v} }

func (n *nullable[T]) Scan(src any) error {
	var column sql.Null[T]
	err := column.Scan(src)
	n.v = column.V
	return err
}

func (n nullable[T]) Value() (driver.Value, error) {
	var zero T
	return sql.Null[T]{V: n.v, Valid: n.v != zero}.Value()
}

// moment is a DATETIME column in UTC, NULL for none.
type moment issuance.Instant

func now() moment { return moment(issuance.At(time.Now())) }

func (m *moment) Scan(src any) error {
	var column sql.NullTime
	err := column.Scan(src)
	if *m = 0; column.Valid {
		*m = moment(issuance.At(column.Time))
	}
	return err
}

func (m moment) Value() (driver.Value, error) {
	return null(m.text()).Value()
}

func (m moment) text() string {
	if m == 0 {
		return ""
	}
	return issuance.Instant(m).Time().Format("2006-01-02 15:04:05.000")
}

func (m moment) literal() string {
	if m == 0 {
		return "NULL"
	}
	return "'" + m.text() + "'"
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// page cuts rows that were read with a limit one higher than the cursor's.
func page[T any](items []T, cursor issuance.Cursor, position func(T) int64) issuance.Page[T] {
	if len(items) <= cursor.Limit {
		return issuance.Page[T]{Items: items}
	}
	return issuance.Page[T]{Items: items[:cursor.Limit], Next: position(items[cursor.Limit-1])}
}
