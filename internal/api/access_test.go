package api_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
)

func usersFile(t *testing.T, lines string) string { return tlstest.File(t, lines) }

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func declare(config props) (*api.Settings, plugin.Faults) {
	o := plugin.NewOptions(config)
	settings := api.Declare(o)
	faults, _ := o.Finish()
	return settings, faults
}

// serverKeys are the options, behind prefix, of a listener on 127.0.0.1 that trusts the authority's clients.
func serverKeys(t *testing.T, authority tlstest.Identity, prefix string) props {
	server := authority.Issue(t, "127.0.0.1")
	return props{
		prefix + "ssl.keystore.type": "PEM", prefix + "ssl.keystore.location": tlstest.File(t, server.KeyPEM(t)+server.CertPEM()),
		prefix + "ssl.truststore.type": "PEM", prefix + "ssl.truststore.location": tlstest.File(t, authority.CertPEM()),
	}
}

func trusting(authority tlstest.Identity, own ...tls.Certificate) *http.Client {
	roots := x509.NewCertPool()
	roots.AddCert(authority.Cert)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: own}}}
}

// These configs are only read; nothing is bound.
func TestNoListenerIsOpenByOversight(t *testing.T) {
	t.Parallel()
	users := usersFile(t, "ann=secret")
	certificates := with(serverKeys(t, tlstest.NewAuthority(t, "ca"), "listeners.https."), props{"listeners": "https://:8443", "ssl.client.auth": "required"})
	const extension, lines = "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension", "millrace.auth=basic\n    millrace.auth.file="
	for _, c := range []struct {
		config props
		fault  string
	}{
		{nil, ""},
		{props{"listeners": "HTTP://localhost:1,http://[::1]:2"}, ""},
		{props{"rest.port": "9000"}, ""},
		{props{"millrace.metrics.listener": "http://:9404"}, ""},
		{props{"listeners": "http://:8083", "millrace.auth": "none"}, ""},
		{props{"listeners": "http://:8083", "millrace.auth": "basic", "millrace.auth.file": users, "rest.extension.classes": extension}, ""},
		{certificates, ""},
		{props{"listeners": "http://:8083"}, lines},
		{props{"listeners": "http://0.0.0.0:8083"}, "millrace.auth=none"},
		{props{"rest.host.name": "0.0.0.0"}, lines},
		{props{"admin.listeners": "http://:8084"}, lines},
		{with(certificates, props{"ssl.client.auth": "requested"}), lines},
		{with(certificates, props{"listeners.https.ssl.client.auth": "none"}), lines},
		{with(certificates, props{"listeners": "https://:8443,http://:8083"}), "http://:8083 can be reached"},
		{with(certificates, props{"listeners.https.ssl.truststore.location": ""}), "needs the authority"},
		{props{"rest.extension.classes": extension}, lines},
		{props{"rest.extension.classes": extension, "millrace.auth": "none"}, lines},
		{props{"rest.extension.classes": "com.example.Audit"}, "cannot be loaded"},
		{props{"millrace.auth": "basic"}, "millrace.auth.file: is required"},
		{props{"millrace.auth": "none", "millrace.auth.file": users}, "is none, but"},
		{props{"millrace.auth.file": usersFile(t, "ann=")}, "no user with a password"},
		{props{"millrace.auth.file": users + ".missing"}, "no such file"},
		{props{"listeners": "https://localhost:8443"}, "needs a certificate"},
		{props{"listeners": "localhost:8083"}, "is not a listener"},
		{props{"listeners": "http://localhost:99999"}, "is not a listener"},
		{props{"response.http.headers.config": "drop Server"}, "is not a rule"},
	} {
		if _, faults := declare(c.config); (c.fault == "") != (faults == nil) || !strings.Contains(faults.Error(), c.fault) {
			t.Errorf("%v: got %q, want %q", c.config, faults.Error(), c.fault)
		}
	}
}

func TestListen(t *testing.T) {
	t.Parallel()
	log := slog.New(slog.DiscardHandler)
	settings, _ := declare(props{"rest.port": "0"})
	server, err := settings.Listen(log)
	apitest.Must(t, err)
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(server.URL(), "http://"))
	settings, _ = declare(props{"rest.port": port})
	if _, err := settings.Listen(log); host != "127.0.0.1" || err == nil || !strings.Contains(err.Error(), "port "+port+" is in use") {
		t.Errorf("listening on %s twice: %v", server.URL(), err)
	}
	apitest.Must(t, server.Close())
	apitest.Must(t, server.Close())
}

func TestBasicAuthOverTLS(t *testing.T) {
	t.Parallel()
	authority, users := tlstest.NewAuthority(t, "ca"), usersFile(t, "# staff\nann=first\nbob:other\nnobody=")
	w := start(t, with(serverKeys(t, authority, ""), props{"listeners": "https://127.0.0.1:0", "millrace.auth": "basic", "millrace.auth.file": users}))
	w.HTTP = trusting(authority)
	as := func(user, password string) apitest.Client { return w.With("Authorization", basic(user, password)) }
	for _, stranger := range []apitest.Client{w.Client, as("ann", "other"), as("ann", ""), as("nobody", ""), as("eve", "first"), w.With("Authorization", "Basic !")} {
		for _, request := range []string{"GET /", "GET /connectors", "POST /connectors", "GET /admin/loggers", "GET /nowhere"} {
			if stranger.Expect(401, request, nil, `"error_code":401`).Header.Get("WWW-Authenticate") == "" {
				t.Error("no challenge")
			}
		}
	}
	as("bob", "other").With("Host", "behind-a-proxy.example").Expect(200, "GET /connectors", nil)
	created := as("ann", "first").Expect(201, "PUT /connectors/a/config", ordersSource(t.TempDir()+"/shop.db"))
	if location := created.Header.Get("Location"); location != w.URL+"/connectors/a" {
		t.Errorf("Location: %s", location)
	}

	apitest.Must(t, os.WriteFile(users, []byte("ann=second"), 0o600))
	as("ann", "first").Expect(401, "GET /connectors", nil)
	as("ann", "second").Expect(200, "GET /connectors", nil)
	apitest.Must(t, os.Remove(users))
	as("ann", "second").Expect(401, "GET /connectors", nil)
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	authority := tlstest.NewAuthority(t, "ca")
	w := start(t, with(serverKeys(t, authority, "listeners.https."), props{"listeners": "https://127.0.0.1:0", "ssl.client.auth": "required"}))
	w.HTTP = trusting(authority, authority.Issue(t, "ann").TLS())
	w.Expect(200, "GET /connectors", nil)
	for what, client := range map[string]*http.Client{
		"no certificate":                  trusting(authority),
		"another authority's certificate": trusting(authority, tlstest.NewAuthority(t, "ca").Issue(t, "ann").TLS()),
	} {
		if response, err := client.Get(w.URL + "/connectors"); err == nil {
			response.Body.Close()
			t.Errorf("%s got %s", what, response.Status)
		}
	}
}

func TestPagesOfOtherOrigins(t *testing.T) {
	t.Parallel()
	w := start(t, props{
		"access.control.allow.origin": "https://ui.example.com,https://*.dev.example.com", "access.control.allow.methods": "GET,PUT",
		"rest.advertised.host.name": "connect.internal",
	})
	page := func(origin string) apitest.Client { return w.With("Origin", origin, "Sec-Fetch-Site", "cross-site") }
	config := ordersSource(t.TempDir() + "/shop.db")
	for _, other := range []apitest.Client{
		page("https://other.example"), page("null"), page("https://uixexample.com"), page("https://ui.example.com.other.example"),
		w.With("Origin", "http://other.example"),                                                 // an old browser
		w.With("Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", "same-site"),                    // another local port
		w.With("Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"),                       // a script tag
		w.With("Host", "rebound.example:8083", "Sec-Fetch-Site", "same-origin"),                  // DNS rebinding
		w.With("Host", "localhost.rebound.example"), w.With("Host", "127.0.0.1.rebound.example"), // and its disguises
	} {
		for request, body := range map[string]any{"GET /connectors": nil, "GET /metrics": nil, "OPTIONS /connectors": nil,
			"PUT /connectors/a/config": config, "POST /connectors": map[string]any{"name": "a", "config": config}} {
			if allowed := other.Expect(403, request, body).Header.Get("Access-Control-Allow-Origin"); allowed != "" {
				t.Errorf("%v may read the reply", other.Header)
			}
		}
	}
	page("https://other.example").With("Sec-Fetch-Dest", "document").Expect(403, "POST /connectors/a/restart", nil) // a form
	page("https://ui.example.com").Expect(403, "POST /connectors/a/restart", nil, "access.control.allow.methods")
	for _, own := range []apitest.Client{
		w.Client, w.With("Host", "LOCALHOST:1"), w.With("Host", "[::1]:8083"), w.With("Host", "connect.internal"),
		w.With("Origin", w.URL), w.With("Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"),
	} {
		own.Expect(200, "GET /connectors", nil, "[]")
	}

	preflight := page("https://a.dev.example.com").With("Access-Control-Request-Method", "PUT").Expect(200, "OPTIONS /connectors/a/config", nil).Header
	created := page("https://ui.example.com").Expect(201, "PUT /connectors/a/config", config).Header
	if preflight.Get("Access-Control-Allow-Methods") != "GET,PUT" || created.Get("Access-Control-Allow-Origin") != "https://ui.example.com" {
		t.Errorf("preflight: %v\nrequest: %v", preflight, created)
	}
}

func TestGuardLoopback(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(api.GuardLoopback(http.NotFoundHandler()))
	defer server.Close()
	client := apitest.Client{T: t, URL: server.URL}
	client.Expect(404, "POST /subjects", nil)
	client.With("Origin", "https://other.example").Expect(403, "POST /subjects", nil)
	client.With("Host", "rebound.example").Expect(403, "GET /subjects", nil)
}
