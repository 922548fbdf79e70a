package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"coupond/issuance"
)

// maxMetadataDepth is well within what SQL servers and clients' JSON libraries take.
const maxMetadataDepth = 30

// readOnlyFields are in every coupon that a client reads, and so get sent back.
var readOnlyFields = []string{"id", "issued_quantity", "remaining_quantity", "state", "version", "server_time"}

// edit is the terms that a body sets. Rules that span fields are left to
// [issuance.Terms.Check], which sees the result.
type edit []func(*issuance.Terms)

func (e edit) apply(terms *issuance.Terms) {
	for _, set := range e {
		set(terms)
	}
}

func (e *edit) fields() fields {
	type terms = issuance.Terms
	return fields{
		"key":            sets(e, orNull(parseCouponKey), func(t *terms, v string) { t.Key = issuance.Text(v) }),
		"name":           sets(e, parseText, func(t *terms, v string) { t.Name = v }),
		"total_quantity": sets(e, countUpTo(issuance.MaxTotal), func(t *terms, v int64) { t.Total = v }),
		"access":         sets(e, parseText, func(t *terms, v string) { t.Access = issuance.Access(v) }),
		"starts_at":      sets(e, orNull(parseInstant), func(t *terms, v issuance.Instant) { t.StartsAt = v }),
		"ends_at":        sets(e, orNull(parseInstant), func(t *terms, v issuance.Instant) { t.EndsAt = v }),
		"validity_days":  sets(e, orNull(countUpTo(issuance.MaxValidityDays)), func(t *terms, v int64) { t.ValidityDays = issuance.Number(v) }),
		"valid_until":    sets(e, orNull(parseInstant), func(t *terms, v issuance.Instant) { t.ValidUntil = v }),
		"paused":         sets(e, parseBool, func(t *terms, v bool) { t.Paused = v }),
		"metadata":       sets(e, orNull(parseMetadata), func(t *terms, v json.RawMessage) { t.Metadata = issuance.Object(v) }),
	}
}

func sets[T any](e *edit, parse parser[T], set func(*issuance.Terms, T)) field {
	return func(name string, value jsontext.Value) error {
		parsed, err := parse(name, value)
		if err == nil {
			*e = append(*e, func(t *issuance.Terms) { set(t, parsed) })
		}
		return err
	}
}

// countUpTo also takes 5000.0 and 5e3, as languages without integers write them.
func countUpTo(most int64) parser[int64] {
	return func(name string, value jsontext.Value) (int64, error) {
		n, err := strconv.ParseFloat(string(value), 64)
		if err != nil || n != math.Trunc(n) || n < 1 || n > float64(most) {
			return 0, issuance.Invalid(name, fmt.Sprintf("must be a whole number from 1 to %d", most))
		}
		return int64(n), nil
	}
}

// parseCouponKey refuses the empty key, which would silently mean none.
func parseCouponKey(name string, value jsontext.Value) (string, error) {
	key, err := parseText(name, value)
	if err == nil && key == "" {
		return "", issuance.Invalid(name, "must not be empty; null means no key")
	}
	return key, err
}

func parseBool(name string, value jsontext.Value) (bool, error) {
	if kind := value.Kind(); kind == 't' || kind == 'f' {
		return kind == 't', nil
	}
	return false, issuance.Invalid(name, "must be true or false")
}

func parseInstant(name string, value jsontext.Value) (issuance.Instant, error) {
	// What is no string fails as the empty one does, with an example of the form.
	text, _ := unquote(value)
	// RFC 3339 also allows lower case, and the space that Python and SQL write for T.
	at, err := issuance.ParseInstant(strings.Replace(strings.ToUpper(text), " ", "T", 1))
	if err != nil {
		return 0, issuance.Invalid(name, err.Error())
	}
	return at, nil
}

// parseMetadata drops white space, and keeps order and numbers as they were written.
func parseMetadata(name string, value jsontext.Value) (json.RawMessage, error) {
	metadata := value.Clone()
	if metadata.Kind() != '{' || metadata.Compact() != nil {
		return nil, issuance.Invalid(name, "must be a JSON object")
	}
	if string(metadata) == "{}" {
		return nil, nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(metadata))
	for decoder.StackDepth() <= maxMetadataDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return json.RawMessage(metadata), nil // valid JSON can only end
		}
	}
	return nil, issuance.Invalid(name, fmt.Sprintf("must be nested at most %d deep", maxMetadataDepth))
}
