package api

import (
	"cmp"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

const (
	listenersKey      = "listeners"
	adminListenersKey = "admin.listeners"
	monitorKey        = "millrace.metrics.listener"
	defaultPort       = 8083
)

// Settings are the REST options of a worker's config.
type Settings struct {
	listeners []listener
	// adminApart takes /admin off the API's listeners.
	adminApart bool
	advertised advertised
	users      *users // nil without basic auth
	cors       cors
	headers    []headerRule
	console    bool
}

// advertised is how others reach the worker. What is empty is taken from the listener.
type advertised struct {
	scheme, host string
	port         int
}

// Declare reads the REST options, and the key stores and credentials that they name.
func Declare(o *plugin.Options) *Settings {
	o = o.Group("REST API")
	s := &Settings{}
	api := declareAPIListeners(o)
	admin := parseListeners(o, adminListenersKey, adminRole, o.List(adminListenersKey, "",
		"Listeners for `/admin`, which then leaves the others. Empty switches `/admin` off.", plugin.NoDefault))
	s.adminApart = o.Has(adminListenersKey)
	monitor := parseListeners(o, monitorKey, monitorRole, o.List(monitorKey, "",
		"A listener such as `http://:9404` that serves only `/metrics`, `/livez` and `/readyz`, without authentication.", plugin.ShownAs(plugin.TypeString)))
	sql := declareSQLListeners(o)
	s.advertised = declareAdvertised(o, api)
	s.cors = declareCORS(o)
	s.headers = declareHeaders(o)
	s.console = declareConsole(o)
	auth := declareAuth(o)
	s.users = auth.users

	clientAuth := declareClientAuth(o, "none")
	secure(o, "listeners.https.", clientAuth, api, monitor, sql)
	secure(o, "admin.listeners.https.", clientAuth, admin)
	for _, group := range [][]listener{api, admin, monitor, sql} {
		for _, l := range group {
			auth.check(o, l)
			s.listeners = append(s.listeners, l)
		}
	}
	return s
}

func declareAPIListeners(o *plugin.Options) []listener {
	urls := o.List(listenersKey, "http://127.0.0.1:8083", "Where the REST API listens: `http://host:port` or `https://host:port`. "+
		"Without a host it listens on every interface. Beyond loopback it needs `millrace.auth` or client certificates.", plugin.Important)
	host := o.String("rest.host.name", "", "The host to listen on, unless `listeners` is given.", plugin.NoDefault)
	port := o.Int("rest.port", defaultPort, "The port to listen on, unless `listeners` is given.", plugin.AtLeast(0), plugin.AtMost(maxPort))
	if !o.Has(listenersKey) || len(urls) == 0 {
		return []listener{{key: listenersKey, role: apiRole, scheme: "http", host: cmp.Or(host, "127.0.0.1"), port: port}}
	}
	for _, old := range []string{"rest.host.name", "rest.port"} {
		if o.Has(old) {
			o.Notice(old, "has no effect, since listeners is given")
		}
	}
	return parseListeners(o, listenersKey, apiRole, urls)
}

func declareAdvertised(o *plugin.Options, listeners []listener) advertised {
	const schemeKey = "rest.advertised.listener"
	a := advertised{
		host: o.String("rest.advertised.host.name", "", "The host in `worker_id`. A loopback listener also answers to this name.", plugin.NoDefault),
		port: o.Int("rest.advertised.port", 0, "The port in `worker_id`.", plugin.NoDefault, plugin.AtLeast(0), plugin.AtMost(maxPort)),
		scheme: o.Choice(schemeKey, "", []string{"http", "https"},
			"Which listener gives `worker_id` its host and port. By default the first.", plugin.NoDefault),
	}
	for _, l := range listeners {
		if strings.EqualFold(cmp.Or(a.scheme, l.scheme), l.scheme) {
			return a
		}
	}
	if a.scheme != "" {
		o.Fault(schemeKey, "no listener uses %s: add one to listeners, or remove this", a.scheme)
	}
	return a
}
