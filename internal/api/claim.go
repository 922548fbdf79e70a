package api

import (
	"fmt"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"coupond/issuance"
)

const maxBatchUsers = 1000

// claim takes nearly all of the requests in a drop, so it allocates nothing of its own.
func (s *server) claim(c *gin.Context, who caller) error {
	if c.Request.ContentLength > maxBodyBytes {
		return bodyTooLarge(maxBodyBytes)
	}
	user, err := who.claimant(c.Request)
	if err != nil {
		return err
	}
	if s.claimLimiter.refuses(c.Writer, user, who.arrived) {
		s.ObserveClaim(issuance.RateLimited, time.Since(who.arrived))
		return nil
	}
	coupon, err := s.coupon(c, who)
	if err != nil {
		s.ObserveClaim(issuance.CodeOf(err), time.Since(who.arrived))
		return err
	}
	outcome := s.Claims.Claim(issuance.Claim{CouponID: coupon.ID, User: user, Arrived: who.arrived})
	s.ObserveClaim(outcome.Code, time.Since(who.arrived))
	sendOutcome(c.Writer, &outcome)
	return nil
}

func sendOutcome(w http.ResponseWriter, outcome *issuance.Outcome) {
	switch outcome.Code {
	case issuance.Issued:
		b := newBuffer()
		defer b.release()
		b.bytes = appendIssuance(b.bytes, "", &outcome.Issuance)
		b.bytes = append(b.bytes, '\n')
		send(w, http.StatusOK, jsonType, b.bytes)
	case issuance.AlreadyIssued:
		b := newBuffer()
		defer b.release()
		p := problemOf(outcome.Code)
		b.bytes = p.appendUnclosed(b.bytes, p.detail)
		b.bytes = appendIssuance(b.bytes, `,"issuance":`, &outcome.Issuance)
		b.bytes = append(b.bytes, "}\n"...)
		p.send(w, b.bytes)
	case issuance.NotStarted:
		w.Header()["Retry-After"] = retryAfter(outcome.OpensIn)
		refuse(w, outcome.Code)
	default:
		refuse(w, outcome.Code)
	}
}

type batchRequest struct {
	UserIDs []requestID `json:"user_ids"`
}

// users returns the IDs, once they are checked.
func (r batchRequest) users() ([]string, error) {
	if len(r.UserIDs) == 0 || len(r.UserIDs) > maxBatchUsers {
		return nil, issuance.Invalid("user_ids", fmt.Sprintf("must be a list of 1 to %d user IDs", maxBatchUsers))
	}
	users := make([]string, len(r.UserIDs))
	for i, id := range r.UserIDs {
		users[i] = string(id)
		if issuance.CheckNewID("", users[i]) != nil {
			// Formatting the index of every good ID would cost more than checking it.
			return nil, issuance.CheckNewID(fmt.Sprintf("user_ids[%d]", i), users[i])
		}
	}
	return users, nil
}

func (s *server) claimMany(c *gin.Context, who caller) error {
	var request batchRequest
	if err := readJSON(c, maxBatchBytes, &request); err != nil {
		return err
	}
	users, err := request.users()
	if err != nil {
		return err
	}
	bodyArrived := time.Now() // a slow sender does not use up the time for servers
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	outcomes := s.Claims.ClaimMany(coupon.ID, users, bodyArrived)
	took := time.Since(who.arrived)
	for i := range outcomes {
		s.ObserveClaim(outcomes[i].Code, took)
	}

	b := newBuffer()
	defer b.release()
	b.bytes = appendResults(b.bytes, users, outcomes)
	send(c.Writer, http.StatusOK, jsonType, b.bytes)
	return nil
}

func appendResults(b []byte, users []string, outcomes []issuance.Outcome) []byte {
	b = append(b, `{"results":[`...)
	for i := range outcomes {
		if i > 0 {
			b = append(b, ',')
		}
		outcome := &outcomes[i]
		b = appendText(b, `{"user_id":`, users[i])
		b = appendText(b, `,"code":`, string(outcome.Code))
		if outcome.Code == issuance.Issued || outcome.Code == issuance.AlreadyIssued {
			b = appendIssuance(b, `,"issuance":`, &outcome.Issuance)
		}
		b = append(b, '}')
	}
	return append(b, "]}\n"...)
}
