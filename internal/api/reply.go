package api

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json"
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

const (
	// net/http counts a body of up to selfCountedBytes itself, and chunks a longer one.
	selfCountedBytes = 2048
	maxPooledBytes   = 256 << 10
)

type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

// keep returns the buffer to the pool, with body, which grew from its bytes.
func (b *buffer) keep(body []byte) {
	if cap(body) <= maxPooledBytes {
		b.bytes = body[:0]
		buffers.Put(b)
	}
}

// send writes body as a line of JSON, and gives the buffer up.
func (b *buffer) send(w http.ResponseWriter, status int, body []byte) {
	body = append(body, '\n')
	send(w, status, jsonType, body)
	b.keep(body)
}

func send(w http.ResponseWriter, status int, contentType []string, body []byte) {
	header := w.Header()
	header["Content-Type"] = contentType
	if len(body) > selfCountedBytes {
		header["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller who has gone cannot be told
}

// reply answers with a value that is for this caller and this moment only.
func reply[T any](c *gin.Context, status int, value T, appendValue func([]byte, T) []byte) {
	c.Writer.Header()["Cache-Control"] = noStore
	b := newBuffer()
	b.send(c.Writer, status, appendValue(b.bytes, value))
}

// replyWith is [reply] by the value's struct tags, for routes that are rarely called.
func replyWith[T any](c *gin.Context, status int, value T) error {
	body, err := json.Marshal(value, json.Deterministic(true))
	if err == nil {
		reply(c, status, body, func(b, body []byte) []byte { return append(b, body...) })
	}
	return err
}
