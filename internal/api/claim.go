package api

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json/jsontext"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

const maxBatchUsers = 1000

// claim is the route that a drop lands on. It allocates nothing of its own.
func (s *server) claim(c *gin.Context, who caller) error {
	started := time.Now()
	if c.Request.ContentLength > maxBodyBytes {
		return bodyTooLarge(maxBodyBytes)
	}
	user, err := who.user(c.Request)
	if err != nil {
		return err
	}
	if s.limiter != nil {
		if wait := s.limiter.take(user, started); wait > 0 {
			s.ObserveClaim(issuance.RateLimited, time.Since(started))
			c.Writer.Header()["Retry-After"] = retryAfter(wait)
			refuse(c.Writer, issuance.RateLimited)
			return nil
		}
	}
	coupon, err := s.coupon(c, who)
	if err != nil {
		s.ObserveClaim(issuance.CodeOf(err), time.Since(started))
		return err
	}
	outcome := s.Claims.Claim(coupon.ID, user, who.Role == auth.User)
	s.ObserveClaim(outcome.Code, time.Since(started))
	sendOutcome(c.Writer, &outcome)
	return nil
}

func sendOutcome(w http.ResponseWriter, outcome *issuance.Outcome) {
	switch outcome.Code {
	case issuance.Issued:
		b := newBuffer()
		b.send(w, http.StatusOK, appendIssuance(b.bytes, "", &outcome.Issuance))
	case issuance.AlreadyIssued:
		b, p := newBuffer(), problemOf(outcome.Code)
		body := append(appendIssuance(p.appendOpen(b.bytes, p.detail), `,"issuance":`, &outcome.Issuance), "}\n"...)
		p.send(w, body)
		b.keep(body)
	case issuance.NotStarted:
		w.Header()["Retry-After"] = retryAfter(outcome.OpensIn)
		refuse(w, outcome.Code)
	default:
		refuse(w, outcome.Code)
	}
}

func (s *server) claimMany(c *gin.Context, who caller) error {
	started := time.Now()
	var users []string
	if err := readBody(c, maxBatchBytes, fields{"user_ids": into(&users, parseUsers)}); err != nil {
		return err
	}
	if len(users) == 0 {
		return errBatchSize
	}
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	outcomes := s.Claims.ClaimMany(coupon.ID, users)
	took := time.Since(started)

	b := newBuffer()
	body, label := b.bytes, `{"results":[{"user_id":`
	for i := range outcomes {
		outcome := &outcomes[i]
		s.ObserveClaim(outcome.Code, took)
		body = appendText(appendText(body, label, users[i]), `,"code":`, string(outcome.Code))
		if outcome.Code == issuance.Issued || outcome.Code == issuance.AlreadyIssued {
			body = appendIssuance(body, `,"issuance":`, &outcome.Issuance)
		}
		body, label = append(body, '}'), `,{"user_id":`
	}
	b.send(c.Writer, http.StatusOK, append(body, "]}"...))
	return nil
}

var errBatchSize = issuance.Invalid("user_ids", fmt.Sprintf("must be a list of 1 to %d user IDs", maxBatchUsers))

func parseUsers(name string, list jsontext.Value) ([]string, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(list))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '[' {
		return nil, errBatchSize
	}
	users := make([]string, 0, min(bytes.Count(list, []byte{','})+1, maxBatchUsers))
	for decoder.PeekKind() != ']' {
		value, err := decoder.ReadValue()
		if err != nil || len(users) == maxBatchUsers {
			return nil, errBatchSize
		}
		user, err := parseID(name, value)
		if err != nil {
			// Only now is the index worth formatting.
			_, err = parseID(fmt.Sprintf("%s[%d]", name, len(users)), value)
			return nil, err
		}
		users = append(users, user)
	}
	return users, nil
}
