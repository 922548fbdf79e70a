package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"coupond/issuance"
)

// resume lifts a hold, and answers as /readyz then does.
func (s *server) resume(c *gin.Context, _ caller) error {
	var request struct {
		Hold string `json:"hold"`
	}
	if err := readJSON(c, maxBodyBytes, &request); err != nil {
		return err
	}
	if err := issuance.CheckID("hold", request.Hold); err != nil {
		return err
	}
	ctx, cancel := changeContext(c, editTimeout)
	defer cancel()
	if err := s.Coupons.Resume(ctx, request.Hold); err != nil {
		return err
	}
	return reply(c, http.StatusOK, s.Health())
}
