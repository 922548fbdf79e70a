package load

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
)

// maxBodyBytes is far above a full page or batch.
const maxBodyBytes = 16 << 20

var (
	errMalformed = errors.New("the answer is not well-formed HTTP/1.1")
	errTooLarge  = errors.New("the answer's body is too large")
)

type response struct {
	status int
	body   []byte
	last   bool // the server will close the connection
}

// responseReader reads what the generator needs of a response and reuses its
// buffers, where net/http would allocate a map and a string for every header.
type responseReader struct {
	in   *bufio.Reader
	body []byte
}

// head is the status line and the headers that frame the body.
type head struct {
	status        int
	length        int // -1 if not given
	chunked, last bool
}

func (r *responseReader) read() (response, error) {
	h, err := r.head()
	for err == nil && h.status < http.StatusOK {
		h, err = r.head()
	}
	r.body = r.body[:0]
	switch {
	case err != nil, h.status == http.StatusNoContent, h.status == http.StatusNotModified:
	case h.chunked:
		err = r.chunks()
	case h.length >= 0:
		err = r.take(h.length)
	default:
		h.last = true
		r.body, err = io.ReadAll(io.LimitReader(r.in, maxBodyBytes))
	}
	return response{status: h.status, body: r.body, last: h.last}, err
}

func (r *responseReader) head() (head, error) {
	line, err := r.line()
	if err != nil {
		return head{}, err
	}
	if len(line) < len("HTTP/1.1 200") || !bytes.HasPrefix(line, []byte("HTTP/1.")) {
		return head{}, errMalformed
	}
	h := head{length: -1, last: line[7] == '0'}
	if h.status, err = number(line[9:12], 10); err != nil {
		return h, err
	}
	for {
		if line, err = r.line(); err != nil || len(line) == 0 {
			return h, err
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case is(name, "Content-Length"):
			if h.length, err = number(value, 10); err != nil {
				return h, err
			}
		case is(name, "Transfer-Encoding"):
			h.chunked = is(bytes.TrimSpace(value), "chunked")
		case is(name, "Connection"):
			h.last = h.last || is(bytes.TrimSpace(value), "close")
		}
	}
}

func (r *responseReader) chunks() error {
	for {
		line, err := r.line()
		if err != nil {
			return err
		}
		digits, _, _ := bytes.Cut(line, []byte(";"))
		size, err := number(digits, 16)
		if err == nil {
			err = r.take(size)
		}
		if err == nil {
			err = r.skipToBlankLine() // the end of the chunk, or the trailers after the last
		}
		if err != nil || size == 0 {
			return err
		}
	}
}

func (r *responseReader) skipToBlankLine() error {
	for {
		if line, err := r.line(); err != nil || len(line) == 0 {
			return err
		}
	}
}

// take appends the next n bytes to the body.
func (r *responseReader) take(n int) error {
	have := len(r.body)
	if n > maxBodyBytes-have {
		return errTooLarge
	}
	r.body = slices.Grow(r.body, n)[:have+n]
	_, err := io.ReadFull(r.in, r.body[have:])
	return err
}

// line returns the next line, passing over any that outgrow the buffer: such a
// line is a cookie or a policy, never one of the headers that matter here.
func (r *responseReader) line() ([]byte, error) {
	for overlong := false; ; {
		line, err := r.in.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if !full && (err != nil || !overlong) {
			return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), err
		}
		overlong = full
	}
}

func is(b []byte, word string) bool {
	return len(b) == len(word) && bytes.EqualFold(b, []byte(word))
}

func number(b []byte, base int) (int, error) {
	n, err := strconv.ParseUint(string(bytes.TrimSpace(b)), base, 31)
	if err != nil {
		return 0, errMalformed
	}
	return int(n), nil
}
