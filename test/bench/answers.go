package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"coupond/test/load"
)

// maxQuoted is how much of a wrong answer an error shows.
const maxQuoted = 500

// answerCheck finds answers that are OK but untrue. It searches the bytes, because
// decoding JSON would cost the generator more than the request costs the server.
type answerCheck struct {
	isTrue    func(load.Reply) bool
	ok, wrong int64
	example   string
}

func (c *answerCheck) observe(reply load.Reply) {
	if reply.Outcome != load.OK {
		return
	}
	c.ok++
	if !c.isTrue(reply) {
		c.wrong++
		c.example = string(reply.Body[:min(len(reply.Body), maxQuoted)])
	}
}

func (c *answerCheck) err() error {
	if c.wrong == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d answers were wrong, such as: %s", c.wrong, c.ok, c.example)
}

// issuancesShown returns how many of a user's issuances a reply shows.
func issuancesShown(reply load.Reply, user string) int {
	return bytes.Count(reply.Body, []byte(`"user_id":"`+user+`"`))
}

// showsStatus reports whether a reply is the user's issuance with that status.
func showsStatus(reply load.Reply, user, status string) bool {
	return issuancesShown(reply, user) == 1 && bytes.Contains(reply.Body, []byte(`"status":"`+status+`"`))
}

// timeChecked is timeOutcome for requests that should succeed, and pass the check.
func (s *session) timeChecked(ctx context.Context, plan load.Plan, check *answerCheck) (figures, error) {
	if s.strategy.stores() {
		plan.Observe = check.observe
	}
	f, err := s.timeOutcome(ctx, plan, load.OK)
	return f, errors.Join(err, check.err())
}
