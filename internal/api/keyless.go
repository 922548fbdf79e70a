package api

import (
	"net/http"
	"slices"
	"strings"

	"coupond/internal/api/auth"
)

// guardKeyless keeps other machines and web pages away from a server that asks for no
// key. A page can make its visitor's browser call loopback directly, or through a name of
// its own that resolves there. Only the origins that --cors-origins names may call.
func guardKeyless(next http.Handler, originAllowed func(*http.Request) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !auth.IsLoopback(r.Host):
			refuseWith(w, forbidden, "without --admin-key, Host must be localhost or a loopback address")
		case isProxied(r):
			refuseWith(w, forbidden, "without --admin-key, a request must not come through a proxy, nor be HTTP/1.0 as nginx's are: "+
				"whoever reaches the proxy would be an operator")
		case isCrossSite(r) && !originAllowed(r) && !opensConsole(r):
			refuseWith(w, forbidden, "without --admin-key, other sites may call only if --cors-origins names them")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// proxyHeaders are those by which proxies, tunnels and CDNs pass on who called them.
var proxyHeaders = []string{
	"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Server",
	"X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip",
}

// isProxied reports whether a request shows signs of a proxy. A bare proxy_pass in nginx
// adds no header and sets Host to loopback, but it speaks HTTP/1.0.
func isProxied(r *http.Request) bool {
	return !r.ProtoAtLeast(1, 1) || slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header[name] != nil })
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
