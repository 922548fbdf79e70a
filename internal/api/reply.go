package api

import (
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Header values are shared between answers, and never changed.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
	yamlType    = []string{"application/yaml"}
	csvType     = []string{"text/csv; charset=utf-8"}
	noStore     = []string{"no-store"}
	forAnyCache = []string{"public, max-age=1"}
	bearer      = []string{"Bearer"}
	oneSecond   = []string{"1"}
)

// selfCountedBytes is the longest body for which net/http sets Content-Length itself.
const selfCountedBytes = 2048

// answerOptions keep maps in order, and metadata as it was written. A row that was
// given invalid UTF-8 by hand can still be shown.
var answerOptions = json.JoinOptions(json.Deterministic(true), jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))

func send(w http.ResponseWriter, status int, contentType []string, body []byte) {
	header := w.Header()
	header["Content-Type"] = contentType
	if len(body) > selfCountedBytes {
		header["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller who has gone cannot be told
}

// encode returns an answer as one line of JSON.
func encode[T any](answer T) ([]byte, error) {
	body, err := json.Marshal(&answer, answerOptions)
	return append(body, '\n'), err
}

// reply sends an answer that is for this caller and this moment only.
func reply[T any](c *gin.Context, status int, answer T) error {
	body, err := encode(answer)
	if err != nil {
		return err
	}
	c.Writer.Header()["Cache-Control"] = noStore
	send(c.Writer, status, jsonType, body)
	return nil
}

// replyAppended is [reply] with a 200 for an answer that is written by appending.
func replyAppended(c *gin.Context, appendAnswer func([]byte) []byte) {
	b := newBuffer()
	defer b.release()
	b.bytes = append(appendAnswer(b.bytes), '\n')
	c.Writer.Header()["Cache-Control"] = noStore
	send(c.Writer, http.StatusOK, jsonType, b.bytes)
}
