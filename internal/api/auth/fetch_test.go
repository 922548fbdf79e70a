package auth

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeysAreNotFollowedToPlainHTTPElsewhere(t *testing.T) {
	for address, safe := range map[string]bool{
		"https://login.shop.example/keys": true, "http://localhost:8081/keys": true, "http://[::1]/keys": true,
		"http://login.shop.example/keys": false, "http://localhost.shop.example/keys": false, "http://192.0.2.1/keys": false,
	} {
		next := httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		assert.Equal(t, safe, issuerClient.CheckRedirect(next, nil) == nil, address)
	}

	loop := httptest.NewServer(http.RedirectHandler("/", http.StatusFound))
	defer loop.Close()
	_, err := fetchKeys(t.Context(), loop.URL)
	assert.ErrorContains(t, err, "10 redirects")
}
