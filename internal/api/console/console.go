// Package console serves the operator's page. The page is static and holds no
// secret: it does everything through the HTTP API, with the key that it asks for.
package console

import (
	"embed"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed page
var page embed.FS

// policy lets the page load its own files and call its own server. Trusted Types
// make the browser refuse any string as HTML, so users' text can only be text.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes does not trust the host's MIME tables: a browser refuses a module
// that is served under the wrong type.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves /console and the files below /console/. It expects the whole path.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	// The files carry no version, and must never be older than the API that they call.
	header.Set("Cache-Control", "no-cache")

	name, isFile := strings.CutPrefix(r.URL.Path, "/console/")
	switch {
	case !isFile:
		serveFile(w, "index.html")
	case name == "" || name == "index.html":
		// The page's links are relative to /console, so that it also works behind a
		// proxy that adds a prefix. http.Redirect would make this one absolute.
		header.Set("Location", "../console")
		w.WriteHeader(http.StatusFound)
	default:
		serveFile(w, name)
	}
}

// serveFile ignores a failed write: a client that hung up needs no answer.
func serveFile(w http.ResponseWriter, name string) {
	content, err := fs.ReadFile(page, "page/"+name)
	if err != nil {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"title":"Not Found","status":404,"code":"NOT_FOUND","detail":"the console has no such file"}`)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
	_, _ = w.Write(content)
}
