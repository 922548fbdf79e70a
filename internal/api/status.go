package api

import (
	"net/http"

	"github.com/gin-gonic/gin"
)

const consolePath = "/console"

var alive = []byte(`{"alive":true}` + "\n")

func healthz(c *gin.Context) { send(c.Writer, http.StatusOK, jsonType, alive) }

func (s *server) readyz(c *gin.Context) {
	health, status := s.Health(), http.StatusOK
	if !health.Ready {
		status = http.StatusServiceUnavailable
	}
	if err := reply(c, status, health); err != nil {
		s.fail(c, err)
	}
}

func (s *server) metrics(c *gin.Context, _ caller) error {
	s.Metrics.ServeHTTP(c.Writer, c.Request)
	return nil
}

func serveOpenAPI(c *gin.Context) { send(c.Writer, http.StatusOK, yamlType, []byte(OpenAPI)) }
