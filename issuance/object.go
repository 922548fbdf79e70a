package issuance

import (
	"cmp"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Object is the text of a JSON object, with its members and numbers as they were
// written. The empty object is "", which is {} in JSON and NULL in SQL.
type Object string

// JSON returns the object's text, also for the empty one.
func (o Object) JSON() string { return string(cmp.Or(o, "{}")) }

// MarshalJSON implements [json.Marshaler].
func (o Object) MarshalJSON() ([]byte, error) { return []byte(o.JSON()), nil }

// UnmarshalJSON implements [json.Unmarshaler]. It drops white space, and reads null
// as the empty object.
func (o *Object) UnmarshalJSON(data []byte) error {
	value := jsontext.Value(data).Clone()
	if err := value.Compact(); err != nil {
		return err
	}
	switch {
	case string(value) == "null" || string(value) == "{}":
		*o = ""
	case value.Kind() == '{':
		*o = Object(value)
	default:
		return errors.New("must be a JSON object")
	}
	return nil
}

// Value implements [driver.Valuer].
func (o Object) Value() (driver.Value, error) { return Text(o).Value() }

// Scan implements sql.Scanner.
func (o *Object) Scan(src any) error { return (*Text)(o).Scan(src) }

func (o Object) valid() bool {
	value := jsontext.Value(o)
	return o == "" || (value.Kind() == '{' && value.IsValid())
}

// sorted returns o with its members in order of name, at every depth. Numbers keep
// their digits, which a float64 would round.
func (o Object) sorted() Object {
	decoder := json.NewDecoder(strings.NewReader(o.JSON()))
	decoder.UseNumber()
	var members map[string]any // free-form by definition
	if decoder.Decode(&members) != nil {
		return o
	}
	text, err := json.Marshal(members)
	if err != nil {
		return o
	}
	return Object(text)
}
