package api

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

// The refusals that only HTTP has.
const (
	unauthenticated  issuance.Code = auth.Unauthenticated
	forbidden        issuance.Code = "FORBIDDEN"
	notFound         issuance.Code = "NOT_FOUND"
	methodNotAllowed issuance.Code = "METHOD_NOT_ALLOWED"
	tooLarge         issuance.Code = "TOO_LARGE"
)

// problem is how one code is written, by RFC 9457.
type problem struct {
	status int
	// detail is used when the refusal has none.
	detail string
	// prefix is the body up to its detail, and body the whole with the usual detail.
	prefix, body []byte
}

// Most answers of a drop are refusals, so they are short and built once.
var problems = prebuilt(map[issuance.Code]*problem{
	issuance.InvalidRequest:   {status: http.StatusBadRequest, detail: "the request breaks a rule"},
	unauthenticated:           {status: http.StatusUnauthorized, detail: "send one header, Authorization: Bearer followed by a key or token"},
	forbidden:                 {status: http.StatusForbidden, detail: "this caller may not do that"},
	notFound:                  {status: http.StatusNotFound, detail: "no such route; see /openapi.yaml"},
	issuance.CouponNotFound:   {status: http.StatusNotFound, detail: "no such coupon"},
	issuance.NotIssued:        {status: http.StatusNotFound, detail: "the user does not hold this coupon"},
	methodNotAllowed:          {status: http.StatusMethodNotAllowed, detail: "the Allow header lists this route's methods"},
	issuance.AlreadyIssued:    {status: http.StatusConflict, detail: "the user has this coupon"},
	issuance.NotStarted:       {status: http.StatusConflict, detail: "not open yet"},
	issuance.Ended:            {status: http.StatusConflict, detail: "claims have ended"},
	issuance.Paused:           {status: http.StatusConflict, detail: "claims are paused"},
	issuance.SoldOut:          {status: http.StatusConflict, detail: "none left"},
	issuance.AlreadyRedeemed:  {status: http.StatusConflict, detail: "the issuance is redeemed"},
	issuance.OrderReleased:    {status: http.StatusConflict, detail: "the order was released"},
	issuance.Expired:          {status: http.StatusConflict, detail: "the issuance has expired"},
	issuance.Revoked:          {status: http.StatusConflict, detail: "the issuance was revoked"},
	issuance.TotalBelowIssued: {status: http.StatusConflict, detail: "more than that total are issued"},
	issuance.KeyTaken:         {status: http.StatusConflict, detail: "another coupon has this key"},
	issuance.HoldMismatch:     {status: http.StatusConflict, detail: "a different hold stands"},
	issuance.VersionMismatch:  {status: http.StatusPreconditionFailed, detail: "the coupon is not at the version that the request names"},
	tooLarge:                  {status: http.StatusRequestEntityTooLarge, detail: "the body is too large"},
	issuance.RateLimited:      {status: http.StatusTooManyRequests, detail: "this user asks too often; nothing was taken"},
	issuance.QueueFull:        {status: http.StatusServiceUnavailable, detail: "busy; nothing was taken"},
	issuance.Recovering:       {status: http.StatusServiceUnavailable, detail: "recovering; nothing was taken"},
	issuance.Unavailable:      {status: http.StatusServiceUnavailable, detail: "a server is not answering; try again"},
	issuance.OutcomeUnknown:   {status: http.StatusServiceUnavailable, detail: "it may have won; ask again"},
})

func prebuilt(table map[issuance.Code]*problem) map[issuance.Code]*problem {
	for code, p := range table {
		p.prefix = appendText(nil, `{"title":`, http.StatusText(p.status))
		p.prefix = appendNumber(p.prefix, `,"status":`, int64(p.status))
		p.prefix = appendText(p.prefix, `,"code":`, string(code))
		p.body = append(p.appendUnclosed(nil, p.detail), "}\n"...)
	}
	return table
}

// problemOf treats a code that the table lacks as OUTCOME_UNKNOWN, which is never untrue.
func problemOf(code issuance.Code) *problem {
	if p := problems[code]; p != nil {
		return p
	}
	return problems[issuance.OutcomeUnknown]
}

// appendUnclosed appends the problem without its closing brace.
func (p *problem) appendUnclosed(b []byte, detail string) []byte {
	return appendText(append(b, p.prefix...), `,"detail":`, detail)
}

func (p *problem) send(w http.ResponseWriter, body []byte) {
	switch p.status {
	case http.StatusUnauthorized:
		w.Header()["Www-Authenticate"] = bearer
	case http.StatusNotFound:
		// Caches may keep a 404 unasked, and the coupon may exist a moment later.
		w.Header()["Cache-Control"] = noStore
	case http.StatusRequestEntityTooLarge:
		// Otherwise net/http waits for more of the body before it answers.
		w.Header().Set("Connection", "close")
	case http.StatusServiceUnavailable:
		w.Header()["Retry-After"] = oneSecond
	}
	send(w, p.status, problemType, body)
}

func refuse(w http.ResponseWriter, code issuance.Code) {
	p := problemOf(code)
	p.send(w, p.body)
}

func refuseWith(w http.ResponseWriter, code issuance.Code, detail string) {
	if detail == "" {
		refuse(w, code)
		return
	}
	p := problemOf(code)
	p.send(w, append(p.appendUnclosed(nil, detail), "}\n"...))
}

// retryAfter rounds up, so that a client who obeys it is never early.
func retryAfter(wait time.Duration) []string {
	if wait <= time.Second {
		return oneSecond
	}
	return []string{strconv.FormatInt(int64((wait-1)/time.Second)+1, 10)}
}

func refusalOf(err error) *issuance.Refusal {
	if refusal, ok := errors.AsType[*issuance.Refusal](err); ok {
		return refusal
	}
	return &issuance.Refusal{Code: issuance.Unavailable, Cause: err}
}

// fail answers with err's refusal. The cause is logged, and never shown.
func (s *server) fail(c *gin.Context, err error) {
	refusal := refusalOf(err)
	if refusal.Cause != nil {
		s.logFailure(c, refusal.Cause)
	}
	refuseWith(c.Writer, refusal.Code, refusal.Detail)
}

func (s *server) logFailure(c *gin.Context, err error) {
	if c.Request.Context().Err() != nil {
		return // the caller hung up
	}
	s.throttledLog.Warn("request failed", "method", c.Request.Method, "route", c.FullPath(), "error", err)
}
