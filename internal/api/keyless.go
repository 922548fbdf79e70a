package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// guardKeyless keeps web pages away from a server that asks for no key. A page can
// make its visitor's browser call loopback directly, or through a name of its own
// that resolves there. Only the origins that --cors-origins names may call.
func guardKeyless(next http.Handler, originAllowed func(*http.Request) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !IsLoopback(r.Host):
			refuseWith(w, forbidden, "without --admin-key, Host must be localhost or a loopback address")
		case isCrossSite(r) && !originAllowed(r) && !opensConsole(r):
			refuseWith(w, forbidden, "without --admin-key, other sites may call only if --cors-origins names them")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// IsLoopback reports whether a host, with or without a port, is this machine.
func IsLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if strings.EqualFold(name, "localhost") {
		return true
	}
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.IsLoopback()
}

// isCrossSite differs from [http.CrossOriginProtection] in covering GET too, since
// an audit or an export is costly.
func isCrossSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return true
	}
	origin := r.Header.Get("Origin")
	return origin != "" && origin != "http://"+r.Host
}

// opensConsole lets a link to the console work. The page itself holds no data.
func opensConsole(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.TrimSuffix(r.URL.Path, "/") == consolePath
}
