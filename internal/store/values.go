package store

import (
	"strconv"
	"time"

	"coupond/issuance"
)

func now() issuance.Instant { return issuance.At(time.Now()) }

// timeLiteral returns a time as it is written in a statement.
func timeLiteral(at issuance.Instant) string {
	if at == 0 {
		return "NULL"
	}
	return "'" + at.DateTime() + "'"
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// page makes a page of rows that were read with a limit one higher than the cursor's.
// The extra row shows that there is a next page.
func page[T any](items []T, cursor issuance.Cursor, position func(T) int64) issuance.Page[T] {
	if len(items) <= cursor.Limit {
		return issuance.Page[T]{Items: items}
	}
	return issuance.Page[T]{Items: items[:cursor.Limit], Next: position(items[cursor.Limit-1])}
}
