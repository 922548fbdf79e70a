package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json/jsontext"

	"coupond/issuance"
)

const (
	maxBodyBytes = 128 << 10
	// maxBatchBytes fits the longest batch with every byte of every ID escaped.
	maxBatchBytes = 1 << 20
)

// field takes the value of one member of a request's body. The value is valid JSON.
type field func(name string, value jsontext.Value) error

// fields are the members that a body may have.
type fields map[string]field

type parser[T any] func(name string, value jsontext.Value) (T, error)

func into[T any](target *T, parse parser[T]) field {
	return func(name string, value jsontext.Value) (err error) {
		*target, err = parse(name, value)
		return err
	}
}

// readBody reads a JSON object, whatever the Content-Type says.
func readBody(c *gin.Context, limit int64, known fields) error {
	if c.Request.ContentLength > limit {
		return bodyTooLarge(limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.Writer, c.Request.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return bodyTooLarge(limit)
	}
	if err != nil {
		return issuance.Invalid("the body", fmt.Sprintf("must arrive whole within %v", readTimeout))
	}
	return parseObject(body, known)
}

func bodyTooLarge(limit int64) error {
	return issuance.Refuse(tooLarge, fmt.Sprintf("the body must be at most %d bytes long", limit))
}

// parseObject is built on jsontext, which refuses what encoding/json lets through
// and changes: repeated names, invalid UTF-8 and halves of surrogate pairs. Any of
// them could turn one user into another.
func parseObject(body []byte, known fields) error {
	// RFC 8259 lets a reader skip the byte order mark that Windows tools write.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return issuance.Invalid("the body", "must be a JSON object in UTF-8")
	}
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return malformed(err)
		}
		if token.Kind() == '}' {
			break
		}
		name := token.String()
		take := known[name]
		if take == nil {
			return unknownField(name, known)
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return malformed(err)
		}
		if err := take(name, value); err != nil {
			return err
		}
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return issuance.Invalid("the body", "must end after its JSON object")
	}
	return nil
}

func malformed(err error) error {
	place := ""
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err, place = syntax.Err, fmt.Sprintf(" at byte %d", syntax.ByteOffset)
		if syntax.JSONPointer != "" {
			place += fmt.Sprintf(", in %.64s", syntax.JSONPointer[1:])
		}
	}
	return issuance.Invalid("the body", fmt.Sprintf("is not valid JSON%s: %.200v", place, err))
}

func unknownField(name string, known fields) error {
	rule := "is not a field of this request"
	if slices.Contains(readOnlyFields, name) {
		rule = "is read-only"
	}
	return issuance.Invalid(fmt.Sprintf("%.64q", name), rule+"; the fields are "+strings.Join(slices.Sorted(maps.Keys(known)), ", "))
}

func unquote(value jsontext.Value) (string, bool) {
	if value.Kind() != '"' {
		return "", false
	}
	if !bytes.ContainsRune(value, '\\') {
		return string(value[1 : len(value)-1]), true
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return string(text), err == nil
}

func parseText(name string, value jsontext.Value) (string, error) {
	text, ok := unquote(value)
	if !ok {
		return "", issuance.Invalid(name, "must be a string")
	}
	return text, nil
}

func parseID(name string, value jsontext.Value) (string, error) {
	id, err := parseText(name, value)
	if err != nil {
		return "", err
	}
	return id, issuance.CheckID(name, id)
}

// orNull reads null as the zero value, which means "none" throughout.
func orNull[T any](parse parser[T]) parser[T] {
	return func(name string, value jsontext.Value) (none T, err error) {
		if value.Kind() == 'n' {
			return none, nil
		}
		return parse(name, value)
	}
}
