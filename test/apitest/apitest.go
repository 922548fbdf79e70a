// Package apitest holds a test's real answers to the API's OpenAPI document.
package apitest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"coupond/internal/api"
)

// Document returns the OpenAPI document, parsed and itself validated.
var Document = sync.OnceValues(func() (*openapi3.T, error) {
	document, err := openapi3.NewLoader().LoadFromData([]byte(api.OpenAPI))
	if err != nil {
		return nil, err
	}
	return document, document.Validate(context.Background())
})

// Transport returns a transport that fails t for each answer that breaks the
// document, and hands the answer on regardless. A nil next is the default transport.
func Transport(t testing.TB, next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return &transport{t: t, next: next}
}

type transport struct {
	t    testing.TB
	next http.RoundTripper
}

func (v *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := v.next.RoundTrip(request)
	// HEAD and preflights have no operations of their own.
	if err != nil || request.Method == http.MethodHead || request.Method == http.MethodOptions {
		return response, err
	}
	// Other bodies have no schema, and an export must stay a stream.
	var body []byte
	if isJSON(response) {
		body, err = io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	if err := validate(request, response, body); err != nil {
		v.t.Errorf("%s %s: answer %d breaks openapi.yaml: %v\n%.1000s", request.Method, request.URL.Path, response.StatusCode, err, body)
	}
	return response, nil
}

// CloseIdleConnections serves [http.Client.CloseIdleConnections].
func (v *transport) CloseIdleConnections() { (&http.Client{Transport: v.next}).CloseIdleConnections() }

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return name
}

func isJSON(response *http.Response) bool { return strings.HasSuffix(mediaType(response), "json") }

func validate(request *http.Request, response *http.Response, body []byte) error {
	document, err := Document()
	if err != nil {
		return err
	}
	if strings.HasPrefix(request.URL.Path, "/console/") {
		return nil // the console's files are its own affair
	}
	route := routeOf(document, request)
	if route == nil {
		return validateStray(document, response, body)
	}
	described := route.Operation.Responses.Status(response.StatusCode)
	if described == nil {
		return errors.New("the operation has no such status")
	}
	if described.Value.Content[mediaType(response)] == nil {
		return fmt.Errorf("the status has no content of type %q", mediaType(response))
	}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 response.StatusCode,
		Header:                 response.Header,
		Body:                   io.NopCloser(bytes.NewReader(body)),
		Options:                &openapi3filter.Options{ExcludeResponseBody: !isJSON(response)},
	})
}

// routeOf relies on the only path parameter being {id}, in the second segment.
func routeOf(document *openapi3.T, request *http.Request) *routers.Route {
	segments := strings.Split(strings.TrimSuffix(request.URL.Path, "/"), "/")
	if len(segments) > 2 {
		segments[2] = "{id}"
	}
	path := strings.Join(segments, "/")
	item := document.Paths.Value(path)
	if item == nil || item.Operations()[request.Method] == nil {
		return nil
	}
	return &routers.Route{Spec: document, Path: path, PathItem: item, Method: request.Method, Operation: item.Operations()[request.Method]}
}

// validateStray checks the answer to a request that is no operation.
func validateStray(document *openapi3.T, response *http.Response, body []byte) error {
	if response.StatusCode/100 != 4 || mediaType(response) != "application/problem+json" {
		return errors.New("there is no such operation, so the answer must be a 4xx problem")
	}
	var problem any // what VisitJSON takes
	if err := json.Unmarshal(body, &problem); err != nil {
		return err
	}
	return document.Components.Schemas["Problem"].Value.VisitJSON(problem)
}
