package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/assert"
)

func TestOnlyAReadEndsWithItsCallerAndBothHaveADeadline(t *testing.T) {
	connection, hangUp := context.WithCancel(t.Context())
	c := &gin.Context{Request: httptest.NewRequestWithContext(connection, http.MethodGet, "/", nil)}
	read, cancelRead := readContext(c)
	defer cancelRead()
	change, cancelChange := changeContext(c, time.Hour)
	defer cancelChange()
	hangUp()

	assert.Error(t, read.Err())
	assert.NoError(t, change.Err())
	for _, ctx := range []context.Context{read, change} {
		_, bounded := ctx.Deadline()
		assert.True(t, bounded)
	}
}
