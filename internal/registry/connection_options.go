package registry

import (
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/plugin"
)

// prefixed accepts a client option behind "schema.registry." too, as Confluent's client does.
func prefixed(d *plugin.Definition) { d.OldKeys = []string{"schema.registry." + d.Key} }

func declareConnection(o *plugin.Options) *connection {
	c := &connection{headers: http.Header{}}
	const urlKey = "schema.registry.url"
	texts := o.List(urlKey, "", "The URLs of the Schema Registry, such as http://localhost:8081. When one fails, the next is tried.",
		plugin.Required, plugin.Destination)
	for i, text := range texts {
		if u, ok := parseURL(text); ok {
			c.urls = append(c.urls, u)
		} else { // not quoted, since it may hold a password
			o.Fault(urlKey, "URL %d is not of the form http[s]://[user:password@]host[:port][/path]; percent-encode special characters in a password", i+1)
		}
	}
	if len(texts) == 0 {
		o.Fault(urlKey, "names no URL")
	}
	if o.Bool("schema.registry.url.randomize", false, "Start with any of the URLs, not the first.") && len(c.urls) > 0 {
		c.current = rand.IntN(len(c.urls))
	}

	connect := o.Millis("http.connect.timeout.ms", time.Minute, "How long connecting to the registry may take; 0 is no limit.", prefixed)
	read := o.Millis("http.read.timeout.ms", time.Minute, "How long the registry may take to answer; 0 is no limit.", prefixed)
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: connect}).DialContext,
		TLSClientConfig:       tlsconf.Declare(o.Sub("schema.registry.")).Client(),
		TLSHandshakeTimeout:   connect,
		ResponseHeaderTimeout: read,
		DisableKeepAlives:     true, // calls are rare, and nothing closes a converter
	}
	host := o.String("proxy.host", "", "The host of an HTTP proxy through which the registry is reached.", prefixed, plugin.Destination)
	port := o.Int("proxy.port", -1, "The port of the proxy.", prefixed, plugin.Destination, plugin.AtMost(65535))
	if host != "" {
		if port <= 0 {
			o.Fault("proxy.port", "is needed with %s", o.Key("proxy.host"))
		}
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(port))})
	}
	c.http = &http.Client{
		Transport: boundedTransport{transport},
		// A redirect would carry the headers, and the secrets in them, to a place that the config does not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if read > 0 {
		c.http.Timeout = connect + 2*read // also ends an answer that stalls halfway
	}
	for name, value := range o.Prefixed("request.header.", "An HTTP header to send with each request.", plugin.ShownAs(plugin.TypePassword)) {
		c.headers.Set(name, value)
	}
	c.declareAuth(o)
	o.Ignore("the worker retries an outage of the registry until it ends", "max.retries", "retries.wait.ms", "retries.max.wait.ms")
	return c
}

func parseURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, false
	}
	// An unescaped / ? or # in a password would move the rest of it into the path or beyond.
	intact := u.RawQuery == "" && u.Fragment == "" && !strings.Contains(u.Path, "@")
	return u, intact && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}
