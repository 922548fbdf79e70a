package upgrade

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

const tokenSecret = "a-secret-for-the-tokens-of-these-tests"

var tokenFlags = []string{"--jwt-secret", tokenSecret, "--jwt-issuer", "login", "--jwt-audience", "coupons"}

// caller is who sends a request.
type caller string

const (
	asOperator caller = ""
	asUser     caller = "user"
	asAnyone   caller = "anyone"
)

type request struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Caller caller `json:"caller,omitempty"`
	User   string `json:"user,omitempty"`
	Body   string `json:"body,omitempty"`
	// Early marks a request whose answer must be right even before the backlog is written.
	Early bool `json:"early,omitempty"`
}

type answer struct {
	Status       int             `json:"status"`
	ContentType  string          `json:"content_type"`
	ETag         string          `json:"etag,omitempty"`
	CacheControl string          `json:"cache_control,omitempty"`
	JSON         json.RawMessage `json:"json,omitempty"`
	Text         string          `json:"text,omitempty"`
}

type exchange struct {
	Request request `json:"request"`
	Answer  answer  `json:"answer"`
}

// instance is a running `coupond serve`.
type instance struct {
	*testbed.Coupond
	d *deployment
}

func (n *instance) newRequest(t require.TestingT, r request) *http.Request {
	req, err := http.NewRequestWithContext(n.d.t.Context(), r.Method, n.URL+r.Path, strings.NewReader(r.Body))
	require.NoError(t, err)
	req.Close = true // A kept connection would be dead after a restart.
	switch r.Caller {
	case asOperator:
		req.Header.Set("Authorization", "Bearer "+testbed.AdminKey)
		if r.User != "" {
			req.Header.Set("X-User-Id", r.User)
		}
	case asUser:
		req.Header.Set("Authorization", "Bearer "+tokenOf(t, r.User))
	case asAnyone:
	}
	return req
}

func tokenOf(t require.TestingT, user string) string {
	claims := jwt.RegisteredClaims{
		Subject: user, Issuer: "login", Audience: jwt.ClaimStrings{"coupons"}, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour)),
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(tokenSecret))
	require.NoError(t, err)
	return token
}

func (n *instance) send(t require.TestingT, r request) answer {
	response, err := (&http.Client{Timeout: patience}).Do(n.newRequest(t, r))
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)

	got := answer{
		Status:       response.StatusCode,
		ContentType:  response.Header.Get("Content-Type"),
		ETag:         response.Header.Get("ETag"),
		CacheControl: response.Header.Get("Cache-Control"),
	}
	if strings.Contains(got.ContentType, "json") {
		got.JSON = canonical(t, body)
	} else {
		got.Text = string(body)
	}
	return got
}

// insist asks again after a 503, as the manual tells a client to.
func (n *instance) insist(r request) (got answer) {
	eventually(n.d.t, func(t *assert.CollectT) {
		got = n.send(t, r)
		assert.NotEqual(t, http.StatusServiceUnavailable, got.Status, "%+v: %s", r, got.JSON)
	})
	return got
}

// succeed sends a request that must not be refused, and returns the JSON of its answer.
func (n *instance) succeed(t require.TestingT, r request) json.RawMessage {
	got := n.send(t, r)
	require.Less(t, got.Status, http.StatusMultipleChoices, "%+v: %s", r, got.JSON)
	return got.JSON
}

func get(path string) request { return request{Method: http.MethodGet, Path: path} }

func post(path, user, body string) request {
	return request{Method: http.MethodPost, Path: path, User: user, Body: body}
}

func patch(ref, body string) request {
	return request{Method: http.MethodPatch, Path: couponPath(ref, ""), Body: body}
}

func couponPath(ref, rest string) string { return "/coupons/" + url.PathEscape(ref) + rest }

type coupon struct {
	ID        int    `json:"id"`
	Key       string `json:"key"`
	State     string `json:"state"`
	Total     int    `json:"total_quantity"`
	Remaining int    `json:"remaining_quantity"`
}

// ref is how a path names the coupon.
func (c coupon) ref() string { return cmp.Or(c.Key, strconv.Itoa(c.ID)) }

func (n *instance) coupons(t require.TestingT) []coupon {
	return fromJSON[struct{ Items []coupon }](t, n.succeed(t, get("/coupons"))).Items
}

type report struct {
	OK                     bool
	Gate                   string
	Holders, Rows, Pending int
}

func (n *instance) audit(t require.TestingT, ref string) report {
	return fromJSON[report](t, n.succeed(t, get(couponPath(ref, "/audit"))))
}

// issueBatch claims for each user, and returns the codes in order.
func (n *instance) issueBatch(t require.TestingT, ref string, ids []string) (codes []string) {
	body := toJSON(t, map[string][]string{"user_ids": ids})
	batch := n.succeed(t, post(couponPath(ref, "/issue-batch"), "", string(body)))
	for _, result := range fromJSON[struct{ Results []struct{ Code string } }](t, batch).Results {
		codes = append(codes, result.Code)
	}
	require.Len(t, codes, len(ids))
	return codes
}
