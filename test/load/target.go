package load

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"

	"coupond/internal/client"
)

// Target is a server and the credential to present to it.
type Target struct {
	address, credential string
}

// NewTarget parses a URL of the form http://host:port.
func NewTarget(rawURL, credential string) (Target, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return Target{}, err
	}
	return Target{address: u.Host, credential: credential}, nil
}

// Shape appends the bytes of request n to dst. It is called from many goroutines.
type Shape func(dst []byte, n int64) []byte

// Request is one request. Its fields go on the wire as they are.
type Request struct {
	Method, Path string
	User         string // sent as X-User-Id unless empty
	Credential   string // replaces the target's unless empty
	Body         []byte
}

// Append appends the bytes of r to dst.
func (t Target) Append(dst []byte, r Request) []byte {
	dst = t.appendHead(dst, r)
	return append(append(dst, "\r\n"...), r.Body...)
}

// appendHead leaves out the blank line, so that more headers can follow.
func (t Target) appendHead(dst []byte, r Request) []byte {
	dst = appendAll(dst, r.Method, " ", r.Path, " HTTP/1.1\r\nHost: ", t.address, "\r\n")
	if credential := cmp.Or(r.Credential, t.credential); credential != "" {
		dst = appendAll(dst, "Authorization: Bearer ", credential, "\r\n")
	}
	if r.User != "" {
		dst = appendAll(dst, "X-User-Id: ", r.User, "\r\n")
	}
	if r.Method != http.MethodGet {
		dst = appendAll(dst, "Content-Length: ", strconv.Itoa(len(r.Body)), "\r\n")
	}
	return dst
}

func appendAll(dst []byte, parts ...string) []byte {
	for _, part := range parts {
		dst = append(dst, part...)
	}
	return dst
}

// Cycle sends the requests in turn, over and over.
func (t Target) Cycle(requests ...Request) Shape {
	built := make([][]byte, len(requests))
	for i, r := range requests {
		built[i] = t.Append(nil, r)
	}
	return func(dst []byte, n int64) []byte { return append(dst, built[n%int64(len(built))]...) }
}

// Claims makes request n a claim by user n for coupon n, both counted round.
func (t Target) Claims(users Users, coupons ...int64) Shape {
	heads := make([][]byte, len(coupons))
	for i, id := range coupons {
		head := t.appendHead(nil, Request{Method: http.MethodPost, Path: client.CouponPath(id, "/issue")})
		heads[i] = appendAll(head, "X-User-Id: ")
	}
	return func(dst []byte, n int64) []byte {
		dst = append(dst, heads[n%int64(len(heads))]...)
		return append(users.Append(dst, n), "\r\n\r\n"...)
	}
}
