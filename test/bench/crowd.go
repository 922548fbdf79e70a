package bench

import (
	"context"
	"net/http"

	"coupond/internal/client"
	"coupond/test/load"
)

// crowdOfClaims times a drop in which each user asks once, as fast as it is answered.
// With an issuer each has a token, so none is ever found in the instance's cache.
func (s *session) crowdOfClaims(ctx context.Context) (figures, error) {
	users := s.rig.crowd()
	if s.issuer != nil {
		users = s.issuer.users
		if err := s.issuer.sign(ctx, burstUsers); err != nil {
			return nil, err
		}
	}
	ids, err := s.prepare(ctx, 1, dropStock)
	if err != nil {
		return nil, err
	}
	plan := s.claims(users, drainPatience, ids...)
	plan.Requests = burstUsers
	if s.issuer != nil {
		path := client.CouponPath(ids[0], "/issue")
		plan.Shape = func(dst []byte, n int64) []byte {
			return s.target.Append(dst, load.Request{Method: http.MethodPost, Path: path, Credential: s.issuer.tokens[n]})
		}
	}
	return s.timeClaims(ctx, plan)
}
