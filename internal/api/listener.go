package api

import (
	"crypto/tls"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/plugin"
)

const maxPort = 65535

// role says which endpoints a listener serves.
type role uint8

const (
	apiRole role = iota
	adminRole
	monitorRole
	sqlRole
)

type listener struct {
	key          string // the option that names it
	role         role
	scheme, host string
	port         int
	tls          *tls.Config // nil for http
	// certified says that every client must show a trusted certificate.
	certified bool
	// yields says that any free port will do when this one is taken.
	yields bool
}

func (l listener) address() string { return net.JoinHostPort(l.host, strconv.Itoa(l.port)) }
func (l listener) String() string  { return l.scheme + "://" + l.address() }

func (l listener) loopback() bool {
	ip, _ := netip.ParseAddr(l.host)
	return ip.IsLoopback() || strings.EqualFold(l.host, "localhost")
}

func (l listener) everyInterface() bool {
	ip, _ := netip.ParseAddr(l.host)
	return ip.IsUnspecified() || l.host == ""
}

func parseListeners(o *plugin.Options, key string, role role, urls []string) (listeners []listener) {
	for _, text := range urls {
		if l, valid := parseListener(text); valid {
			l.key, l.role = key, role
			listeners = append(listeners, l)
		} else {
			o.Fault(key, "%q is not a listener: write it as http://host:port or https://host:port", text)
		}
	}
	return listeners
}

func parseListener(text string) (l listener, valid bool) {
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil {
		return l, false
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	bare := *u == url.URL{Scheme: u.Scheme, Host: u.Host}
	return listener{scheme: u.Scheme, host: u.Hostname(), port: int(port)}, err == nil && bare && (u.Scheme == "http" || u.Scheme == "https")
}

func declareClientAuth(o *plugin.Options, byDefault string, traits ...plugin.Trait) string {
	return o.Choice("ssl.client.auth", byDefault, []string{"none", "requested", "required"},
		"Whether an HTTPS listener asks for a client certificate. Only `required` counts as authentication.", traits...)
}

// secure gives TLS to the https listeners. As in Connect, it comes from the options
// behind prefix if there is any, and otherwise from the Kafka client's.
func secure(o *plugin.Options, prefix, clientAuth string, groups ...[]listener) {
	var secured []*listener
	for _, group := range groups {
		for i := range group {
			if group[i].scheme == "https" {
				secured = append(secured, &group[i])
			}
		}
	}
	own := o.Group("REST API: " + prefix + "*").Sub(prefix)
	clientAuth = declareClientAuth(own, clientAuth, plugin.NoDefault)
	before := len(o.Definitions())
	settings := tlsconf.DeclareIf(own, len(secured) > 0)
	given := slices.ContainsFunc(o.Definitions()[before:], func(d plugin.Definition) bool { return o.Has(d.Key) })
	if len(secured) > 0 && !given {
		settings = tlsconf.Declare(o)
	}
	for _, l := range secured {
		mode := map[string]tls.ClientAuthType{"requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert}[clientAuth]
		if l.role == monitorRole {
			mode = tls.NoClientCert
		}
		var err error
		if l.tls, err = settings.Server(mode); err != nil {
			o.Fault(l.key, "%v", err)
		}
		l.certified = mode == tls.RequireAndVerifyClientCert
	}
}
