package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"coupond/internal/api/conns"
	"coupond/issuance"
)

const (
	maxBodyBytes = 128 << 10
	// maxBatchBytes fits the longest batch with every byte of every ID escaped.
	maxBatchBytes = 1 << 20
)

// readJSON reads the request's body into a struct.
func readJSON[T any](c *gin.Context, limit int64, into *T) error {
	body, err := readBody(c, limit)
	if err != nil {
		return err
	}
	return decode(body, into)
}

// readBody returns the request's body, whatever the Content-Type says.
func readBody(c *gin.Context, limit int64) ([]byte, error) {
	if c.Request.ContentLength > limit {
		return nil, bodyTooLarge(limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.Writer, c.Request.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, bodyTooLarge(limit)
	}
	if err != nil {
		return nil, issuance.Invalid("the body", fmt.Sprintf("must arrive whole within %v", readTimeout))
	}
	conns.Arrived(c.Request)
	return body, nil
}

func bodyTooLarge(limit int64) error {
	return issuance.Refuse(tooLarge, fmt.Sprintf("the body must be at most %d bytes long", limit))
}

// decode sets the fields of a struct that the body names, and leaves the others.
//
// JSON v2 refuses what encoding/json accepts and alters: repeated names, invalid
// UTF-8 and halves of surrogate pairs. Any of them could turn one user into another.
func decode[T any](body []byte, into *T) error {
	// RFC 8259 lets a reader skip the byte order mark that Windows tools write.
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if jsontext.Value(body).Kind() != '{' {
		return issuance.Invalid("the body", "must be a JSON object in UTF-8")
	}
	if err := json.Unmarshal(body, into, requestOptions); err != nil {
		return explain(err)
	}
	return nil
}

// explain turns the library's error into a refusal that names the field and the
// rule, and no Go type. What it quotes of the body is cut short.
func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		place := fmt.Sprintf("at byte %d", syntax.ByteOffset)
		if syntax.JSONPointer != "" {
			place += fmt.Sprintf(", in %.64s", syntax.JSONPointer[1:])
		}
		return issuance.Invalid("the body", fmt.Sprintf("is not valid JSON %s: %.200v", place, syntax.Err))
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return issuance.Invalid("the body", "is not valid JSON")
	case errors.Is(err, json.ErrUnknownName):
		return unknownField(semantic.JSONPointer.LastToken(), semantic.GoType)
	case semantic.Err != nil:
		return issuance.Invalid(fieldAt(semantic.JSONPointer), semantic.Err.Error())
	}
	return issuance.Invalid(fieldAt(semantic.JSONPointer), "must be "+jsonKind(semantic.GoType))
}

// fieldAt writes the pointer /user_ids/2 as user_ids[2].
func fieldAt(pointer jsontext.Pointer) string {
	var path strings.Builder
	for token := range pointer.Tokens() {
		if issuance.IsNumber(token) {
			path.WriteString("[" + token + "]")
		} else {
			path.WriteString("." + token)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

// jsonKind says what JSON a field of the given type takes.
func jsonKind(field reflect.Type) string {
	switch field.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	default:
		return "a JSON object"
	}
}

func unknownField(name string, request reflect.Type) error {
	rule := "is not a field of this request"
	if request == reflect.TypeFor[issuance.Terms]() && slices.Contains(fieldNames(reflect.TypeFor[couponAnswer]()), name) {
		rule = "is read-only"
	}
	return issuance.Invalid(fmt.Sprintf("%.64q", name), rule+"; the fields are "+strings.Join(fieldNames(request), ", "))
}

// fieldNames returns the names that a struct's fields have in JSON, in order of the alphabet.
func fieldNames(object reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(object) {
		if !field.Anonymous {
			names = append(names, field.Tag.Get("json"))
		}
	}
	slices.Sort(names)
	return names
}
