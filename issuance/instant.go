package issuance

import (
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Instant is a moment in milliseconds since 1970, the precision of the gate and
// the store. Zero means "none" and is null in JSON and NULL in SQL.
type Instant int64

// The years that an Instant may fall in. The last is the last of SQL's DATETIME.
const (
	firstYear = 1971
	lastYear  = 9999
)

// At returns t as an Instant.
func At(t time.Time) Instant { return Instant(t.UnixMilli()) }

const timeExamples = `such as "2027-03-01T00:00:00+09:00" or "2027-03-01T00:00:00Z"`

var (
	errNotATime = errors.New("must be an ISO 8601 time in a string, " + timeExamples)
	errNoOffset = errors.New("must be a time with its offset, " + timeExamples + ": without one it differs by time zone")
)

// isoLayouts are ISO 8601's ways to write a time with its offset, RFC 3339 first.
// Package time takes a fraction after any seconds.
var isoLayouts = func() (layouts []string) {
	for _, date := range []string{"2006-01-02", "20060102", "2006-002", "2006002"} {
		for _, clock := range []string{"15:04:05", "15:04", "150405", "1504", "15"} {
			for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
				layouts = append(layouts, date+"T"+clock+offset)
			}
		}
	}
	return layouts
}()

// ParseInstant reads an ISO 8601 time with any offset. An error is the rule that
// the text breaks, worded to follow a field's name.
func ParseInstant(text string) (Instant, error) {
	// RFC 3339 also allows lower case, and the space that Python and SQL write for T.
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	t, err := parseISO(text)
	if err != nil {
		if isISO(text+"Z") || isISO(text+"T00Z") {
			return 0, errNoOffset
		}
		return 0, err
	}
	if year := t.UTC().Year(); year < firstYear || year > lastYear {
		return 0, fmt.Errorf("must fall in the years %d to %d", firstYear, lastYear)
	}
	return At(t), nil
}

func parseISO(text string) (time.Time, error) {
	cause := errNotATime
	for _, layout := range isoLayouts {
		t, err := time.Parse(layout, text)
		if err == nil {
			return t, nil
		}
		// Any other error says only that the text has another layout.
		if parse, ok := errors.AsType[*time.ParseError](err); ok && strings.HasSuffix(parse.Message, "out of range") {
			cause = errors.New("must be a time that exists" + parse.Message)
		}
	}
	return time.Time{}, cause
}

func isISO(text string) bool {
	_, err := parseISO(text)
	return err == nil
}

// Time returns i in UTC.
func (i Instant) Time() time.Time { return time.UnixMilli(int64(i)).UTC() }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return i.Time().Sub(earlier.Time()) }

// Reached reports whether i is set and is not after now.
func (i Instant) Reached(now Instant) bool { return i != 0 && i <= now }

// String returns i in RFC 3339, or "" for none.
func (i Instant) String() string {
	if i == 0 {
		return ""
	}
	return string(i.appendTo(nil))
}

// AppendJSON appends i as a JSON string, or null for none.
func (i Instant) AppendJSON(b []byte) []byte {
	if i == 0 {
		return append(b, "null"...)
	}
	b = append(b, '"')
	b = i.appendTo(b)
	return append(b, '"')
}

// appendTo leaves out a fraction of zero.
func (i Instant) appendTo(b []byte) []byte {
	b = i.appendSeconds(b)
	if i%1000 != 0 {
		b = i.appendFraction(b)
	}
	return append(b, 'Z')
}

// appendSeconds appends RFC 3339 without its zone. Package time is fast only for that very
// layout, and every win and every row formats a time, so the other forms are made from it.
func (i Instant) appendSeconds(b []byte) []byte {
	b = i.Time().AppendFormat(b, time.RFC3339)
	return b[:len(b)-len("Z")]
}

func (i Instant) appendFraction(b []byte) []byte {
	const digits = "0123456789"
	ms := i.Time().Nanosecond() / int(time.Millisecond)
	return append(b, '.', digits[ms/100], digits[ms/10%10], digits[ms%10])
}

// MarshalJSON implements [json.Marshaler].
func (i Instant) MarshalJSON() ([]byte, error) { return i.AppendJSON(nil), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (i *Instant) UnmarshalJSON(data []byte) error {
	var text *string
	if json.Unmarshal(data, &text) != nil {
		return errNotATime
	}
	if text == nil {
		*i = 0
		return nil
	}
	parsed, err := ParseInstant(*text)
	*i = parsed
	return err
}

// DateTime returns i as SQL writes a DATETIME in UTC, or "" for none.
func (i Instant) DateTime() string {
	if i == 0 {
		return ""
	}
	b := i.appendSeconds(make([]byte, 0, len(time.RFC3339)))
	b[len(b)-len("T15:04:05")] = ' '
	return string(i.appendFraction(b))
}

// Value implements [driver.Valuer].
func (i Instant) Value() (driver.Value, error) { return Text(i.DateTime()).Value() }

// Scan implements [sql.Scanner].
func (i *Instant) Scan(src any) error {
	switch column := src.(type) {
	case nil:
		*i = 0
	case time.Time:
		*i = At(column)
	default:
		return fmt.Errorf("a time cannot be read from a %T", src)
	}
	return nil
}
