package issuance

import (
	"database/sql"
	"database/sql/driver"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Text is a string that may be absent: "" is null in JSON and NULL in SQL.
type Text string

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	quoted, _ := jsontext.AppendQuote(nil, t) // invalid UTF-8, the only error, becomes U+FFFD
	return quoted, nil
}

// Value implements [driver.Valuer].
func (t Text) Value() (driver.Value, error) {
	return sql.NullString{String: string(t), Valid: t != ""}.Value()
}

// Scan implements [sql.Scanner].
func (t *Text) Scan(src any) error {
	var column sql.NullString
	err := column.Scan(src)
	*t = Text(column.String)
	return err
}

// Number is a whole number that may be absent: 0 is null in JSON and NULL in SQL.
type Number int64

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) {
	if n == 0 {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(n), 10), nil
}

// Value implements [driver.Valuer].
func (n Number) Value() (driver.Value, error) {
	return sql.NullInt64{Int64: int64(n), Valid: n != 0}.Value()
}

// Scan implements [sql.Scanner].
func (n *Number) Scan(src any) error {
	var column sql.NullInt64
	err := column.Scan(src)
	*n = Number(column.Int64)
	return err
}
