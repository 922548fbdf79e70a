package upgrade

import (
	"bytes"
	"encoding/json"

	"github.com/stretchr/testify/require"
)

// clockField is the only field of an answer that depends on when it is asked for.
const clockField = "server_time"

// canonical rewrites JSON so that equal values have equal text: fields are sorted,
// and strings are escaped in one way. Numbers keep their digits, which a float
// would round. The clock's field must be there, but its value is dropped.
func canonical(t require.TestingT, value json.RawMessage) json.RawMessage {
	value = bytes.TrimSpace(value)
	require.True(t, json.Valid(value), "not JSON: %s", value)
	switch value[0] {
	case '{':
		fields := fromJSON[map[string]json.RawMessage](t, value)
		for name, field := range fields {
			if name == clockField {
				field = json.RawMessage(`"(now)"`)
			}
			fields[name] = canonical(t, field)
		}
		return toJSON(t, fields)
	case '[':
		items := fromJSON[[]json.RawMessage](t, value)
		for i, item := range items {
			items[i] = canonical(t, item)
		}
		return toJSON(t, items)
	case '"':
		return toJSON(t, fromJSON[string](t, value))
	default:
		return value
	}
}

func fromJSON[T any](t require.TestingT, text []byte) (value T) {
	require.NoError(t, json.Unmarshal(text, &value), "%s", text)
	return value
}

func toJSON[T any](t require.TestingT, value T) json.RawMessage {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return text
}

// indented puts each field on its own line, so that a failure shows which one differs.
func indented[T any](t require.TestingT, value T) string {
	text, err := json.MarshalIndent(value, "", "  ")
	require.NoError(t, err)
	return string(text)
}
