package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	maxKeySetBytes = 1 << 20
	maxRedirects   = 10
	keyAddressRule = "an https:// URL, or http:// on this machine: whoever could alter the keys on their way could act as any user"
)

var issuerClient = &http.Client{Timeout: 5 * time.Second, CheckRedirect: checkRedirect}

func safeForKeys(u *url.URL) bool {
	return (u.Scheme == "https" && u.Host != "") || (u.Scheme == "http" && IsLoopback(u.Host))
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case len(earlier) >= maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	case !safeForKeys(next.URL):
		return errors.New("a redirect must lead to " + keyAddressRule)
	}
	return nil
}

// fetchKeys downloads a JWK set. Its errors never hold the address.
func fetchKeys(ctx context.Context, address string) (publicKeys, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Close = true
	response, err := issuerClient.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered with status %d", response.StatusCode)
	}
	document, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxKeySetBytes))
	if err != nil {
		return nil, fmt.Errorf("reading a key set of at most %d bytes: %w", maxKeySetBytes, err)
	}
	return parseKeys(document)
}

// withoutURL drops the address from an error, since its query may hold a secret.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
