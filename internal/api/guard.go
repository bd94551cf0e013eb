package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

const (
	corsOriginsKey = "access.control.allow.origin"
	corsMethodsKey = "access.control.allow.methods"
)

// GuardLoopback keeps web pages on other origins from reading or changing what h
// serves on a loopback address. Programs other than browsers do not notice it.
func GuardLoopback(h http.Handler) http.Handler {
	return guardHost(cors{}.guard(h, writeError), "", writeError)
}

// refuser answers a request that a check has turned away, in the form of the API behind it.
type refuser func(http.ResponseWriter, statusError)

// guardHost defeats DNS rebinding, in which a page has its own name resolve to loopback,
// so that the browser takes this server for the page's origin. That name shows in Host.
func guardHost(next http.Handler, ownName string, refuse refuser) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
		_, notAnAddress := netip.ParseAddr(host)
		if notAnAddress != nil && r.Host != "" && !strings.HasSuffix("."+host, ".localhost") && (ownName == "" || !strings.EqualFold(host, ownName)) {
			refuse(w, errorf(http.StatusForbidden, "this server listens on loopback, and does not answer to the name %.100q: "+
				"use localhost or 127.0.0.1; a worker also answers to its rest.advertised.host.name", host))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// cors is which other origins' pages may use the API, and how.
type cors struct {
	anyOrigin bool
	origins   []*regexp.Regexp
	methods   []string
}

func declareCORS(o *plugin.Options) (c cors) {
	for _, origin := range o.List(corsOriginsKey, "", "The origins whose web pages may use the REST API, such as `https://ui.example.com`. "+
		"`*` stands for any text, and an origin with a backslash or `.*` is a regular expression.", plugin.ShownAs(plugin.TypeString)) {
		if origin == "*" {
			c.anyOrigin = true
			o.Notice(corsOriginsKey, "is *, so any web page that someone opens can use the REST API from their machine: name the origins")
		}
		pattern := origin
		if !strings.Contains(origin, `\`) && !strings.Contains(origin, ".*") {
			pattern = strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(origin, "/")), `\*`, ".*")
		}
		compiled, err := regexp.Compile("^(?i:" + pattern + ")$")
		if err != nil {
			o.Fault(corsOriginsKey, "%q is neither an origin nor a regular expression: %v", origin, err)
			continue
		}
		c.origins = append(c.origins, compiled)
	}
	const byDefault = "GET,POST,HEAD"
	for _, method := range o.List(corsMethodsKey, byDefault, "The HTTP methods that those pages may use.", plugin.ShownAs(plugin.TypeString)) {
		c.methods = append(c.methods, strings.ToUpper(method))
	}
	if len(c.methods) == 0 {
		c.methods = strings.Split(byDefault, ",")
	}
	return c
}

// guard answers for the allowed origins, and refuses what a browser sends for any other.
func (c cors) guard(next http.Handler, refuse refuser) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header, origin := w.Header(), r.Header.Get("Origin")
		header.Set("X-Content-Type-Options", "nosniff")
		if len(c.origins) > 0 {
			header.Add("Vary", "Origin")
		}
		switch {
		case !fromOtherOrigin(r):
			next.ServeHTTP(w, r)
		case origin == "" || !slices.ContainsFunc(c.origins, func(allowed *regexp.Regexp) bool { return allowed.MatchString(origin) }):
			refuse(w, errorf(http.StatusForbidden, "a web page on another origin may not use this server; a worker allows the origins in its %s", corsOriginsKey))
		default:
			c.serveAllowed(w, r, next, refuse)
		}
	})
}

func (c cors) serveAllowed(w http.ResponseWriter, r *http.Request, next http.Handler, refuse refuser) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	if !c.anyOrigin { // or every page could act with the password that the browser remembers
		header.Set("Access-Control-Allow-Credentials", "true")
	}
	switch {
	case r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "":
		header.Set("Access-Control-Allow-Methods", strings.Join(c.methods, ","))
		header.Set("Access-Control-Allow-Headers", "X-Requested-With,Content-Type,Accept,Origin,Authorization")
		header.Set("Access-Control-Max-Age", "60")
	case !slices.Contains(c.methods, r.Method) && !slices.Contains(c.methods, "*"):
		refuse(w, errorf(http.StatusForbidden, "a web page on another origin may not use %.20s: add it to %s", r.Method, corsMethodsKey))
	default:
		next.ServeHTTP(w, r)
	}
}

// fromOtherOrigin reports whether a browser sent r for a page of another origin.
// A person who follows a link is not that: the page does not see the reply.
func fromOtherOrigin(r *http.Request) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	asChange := *r
	asChange.Method = http.MethodPost // the check lets every read pass
	return new(http.CrossOriginProtection).Check(&asChange) != nil
}
