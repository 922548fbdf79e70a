package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"coupond/test/load"
	"coupond/test/testbed"
)

const (
	// loneCreates are timed one after another.
	loneCreates = 3
	// operators is how many connections then create coupons at once.
	operators = 16
)

// creates times POST /coupons, alone and then from several connections.
func (s *session) creates(ctx context.Context) (figures, error) {
	alone, err := medianSeconds(loneCreates, func() error {
		_, err := s.createOne(ctx, dropStock)
		return err
	})
	if err != nil {
		return nil, err
	}
	terms, err := json.Marshal(usualTerms(dropStock))
	if err != nil {
		return nil, err
	}
	shape := s.target.Cycle(load.Request{Method: http.MethodPost, Path: "/coupons", Credential: testbed.AdminKey, Body: terms})
	check := &answerCheck{isTrue: func(reply load.Reply) bool { return bytes.Contains(reply.Body, []byte(`"state":"open"`)) }}
	f, err := s.timeChecked(ctx, s.plan(shape, operators, s.trial.duration), check)
	if err != nil {
		return nil, err
	}
	f[colAlone] = 1000 * alone
	var stored int64
	err = s.database.DB.GetContext(ctx, &stored, `SELECT COUNT(*) FROM coupons`)
	if err == nil && stored < loneCreates+check.ok {
		err = fmt.Errorf("%d creates were answered, but only %d coupons are stored", loneCreates+check.ok, stored)
	}
	return f, err
}
