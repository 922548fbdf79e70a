package console_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api/console"
	"coupond/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func get(t *testing.T, path string) *httptest.ResponseRecorder {
	t.Helper()
	answer := httptest.NewRecorder()
	console.Handler().ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, http.NoBody))
	return answer
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	files, err := os.ReadDir("page")
	require.NoError(t, err)
	for _, file := range files {
		path := "/console/" + file.Name()
		if file.Name() == "index.html" {
			path = "/console"
		}
		answer := get(t, path)
		assert.Equal(t, http.StatusOK, answer.Code, path)
		assert.NotEmpty(t, answer.Header().Get("Content-Type"), path)
		assert.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'", path)
	}
}

func TestThePageHasOneAddress(t *testing.T) {
	for _, path := range []string{"/console/", "/console/index.html"} {
		answer := get(t, path)
		assert.Equal(t, http.StatusFound, answer.Code, path)
		assert.Equal(t, "../console", answer.Header().Get("Location"), path)
	}
}

func TestAnUnknownFileIsAProblem(t *testing.T) {
	for _, path := range []string{"/console/nothing.js", "/console/../console.go", "/console/."} {
		answer := get(t, path)
		assert.Equal(t, http.StatusNotFound, answer.Code, path)
		assert.Equal(t, "application/problem+json", answer.Header().Get("Content-Type"), path)
	}
}
