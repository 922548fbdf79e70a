// Package client calls a running coupond over HTTP, as a shop would. It declares
// the wire format on its own, so that the tools and tests built on it notice when
// the server's format drifts.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// maxIdleConnections lets many goroutines share a client without each
	// request using up a local port.
	maxIdleConnections = 1024
	// maxIdleTime retires a spare connection before the server closes it for
	// having sent nothing, which would fail a request sent at that moment.
	maxIdleTime = 2 * time.Second
	// maxBodyBytes bounds every answer but an export.
	maxBodyBytes = 64 << 20
	// maxDetailBytes bounds what is quoted of an answer that is not coupond's.
	maxDetailBytes = 200
	// headerTimeout ends a call to a server that accepts and never answers.
	headerTimeout = 2 * time.Minute
)

// Client is one caller of one deployment. It is safe for concurrent use.
type Client struct {
	url        string
	credential string
	http       *http.Client
}

// New returns a client of the deployment at url. The credential is an admin key,
// an API key or a JWT; an empty one sends no Authorization header.
func New(url, credential string) *Client {
	return &Client{
		url:        strings.TrimRight(url, "/"),
		credential: credential,
		http: &http.Client{
			Transport: &http.Transport{
				MaxIdleConnsPerHost:   maxIdleConnections,
				IdleConnTimeout:       maxIdleTime,
				ResponseHeaderTimeout: headerTimeout,
			},
			// A followed redirect would turn a POST into a GET and hide the cause.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// As returns a client that shares c's connections and presents another credential.
func (c *Client) As(credential string) *Client {
	other := *c
	other.credential = credential
	return &other
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Refusal is any answer outside 2xx. Methods return it as their error, except
// Claim, for which a refusal is an ordinary Answer.
type Refusal struct { //nolint:errname // The API calls it a refusal.
	Status     int           `json:"-"`
	Code       string        `json:"code"`
	Detail     string        `json:"detail"`
	Issuance   *Issuance     `json:"issuance"`
	RetryAfter time.Duration `json:"-"`
}

func (r *Refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.Status, r.Code, r.Detail), ": ")
}

// Code returns the code of the refusal in err, or "" if err holds none.
func Code(err error) string {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Code
	}
	return ""
}

// Request is a raw call, for what the typed methods cannot send.
type Request struct {
	Method string
	Path   string // with its query
	User   string // sent as X-User-Id unless empty
	Header http.Header
	Body   []byte
}

// Do sends r and returns the answer whatever its status. The caller closes the body.
func (c *Client) Do(ctx context.Context, r Request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, c.url+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	if r.Header != nil {
		req.Header = r.Header.Clone()
	}
	if c.credential != "" {
		req.Header.Set("Authorization", "Bearer "+c.credential)
	}
	if r.User != "" {
		req.Header.Set("X-User-Id", r.User)
	}
	if r.Body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return c.http.Do(req)
}

// open returns the body of a 2xx answer, and any other answer as a *Refusal.
func (c *Client) open(ctx context.Context, r Request) (io.ReadCloser, error) {
	resp, err := c.Do(ctx, r)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	body, err := readAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", r.Method, r.Path, err)
	}
	refusal := &Refusal{Status: resp.StatusCode}
	if json.Unmarshal(body, refusal) != nil || refusal.Code == "" {
		refusal.Detail = strconv.Quote(string(body[:min(len(body), maxDetailBytes)]))
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second
	}
	return nil, refusal
}

func readAll(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxBodyBytes))
}

// call sends r and decodes the answer.
func call[Out any](ctx context.Context, c *Client, r Request) (Out, error) {
	var out Out
	body, err := c.open(ctx, r)
	if err != nil {
		return out, err
	}
	raw, err := readAll(body)
	if err == nil {
		err = json.Unmarshal(raw, &out)
	}
	if err != nil {
		return out, fmt.Errorf("%s %s: reading the answer: %w", r.Method, r.Path, err)
	}
	return out, nil
}

// send is call with in as the JSON body.
func send[Out, In any](ctx context.Context, c *Client, r Request, in In) (out Out, err error) {
	r.Body, err = json.Marshal(in)
	if err != nil {
		return out, err
	}
	return call[Out](ctx, c, r)
}

// Through returns a client whose requests pass through a wrapper of c's transport.
func (c *Client) Through(wrap func(http.RoundTripper) http.RoundTripper) *Client {
	wrapped := *c.http
	wrapped.Transport = wrap(c.http.Transport)
	other := *c
	other.http = &wrapped
	return &other
}
