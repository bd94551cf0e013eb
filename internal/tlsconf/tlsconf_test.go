package tlsconf_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
)

type props = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// parse takes keys without their leading "ssl.".
func parse(layers ...props) (*tlsconf.Settings, plugin.Faults) {
	config := props{}
	for _, layer := range layers {
		for key, value := range layer {
			config["rest.ssl."+key] = value
		}
	}
	o := plugin.NewOptions(config)
	settings := tlsconf.Declare(o.Sub("rest."))
	faults, _ := o.Finish()
	return settings, faults
}

func settings(t *testing.T, layers ...props) *tlsconf.Settings {
	t.Helper()
	s, faults := parse(layers...)
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return s
}

func handshake(t *testing.T, client, server *tls.Config) (tls.ConnectionState, error) {
	t.Helper()
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = errors.Join(conn.(*tls.Conn).Handshake(), conn.Close())
		}
		served <- err
	}()
	client.ServerName = "broker"
	conn := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	defer conn.Close()
	err := errors.Join(conn.Handshake(), <-served)
	return conn.ConnectionState(), err
}

// world has a root, and a broker's certificate from an intermediate authority.
type world struct {
	root, middle, leaf tlstest.Identity
	trust, identity    props
}

func newWorld(t *testing.T) world {
	w := world{root: tlstest.NewAuthority(t, "root")}
	w.middle = w.root.Issue(t, "middle")
	w.leaf = w.middle.Issue(t, "broker")
	w.trust = props{"truststore.certificates": w.root.CertPEM()}
	w.identity = props{"keystore.key": w.leaf.KeyPEM(t), "keystore.certificate.chain": w.leaf.CertPEM() + w.middle.CertPEM()}
	return w
}

func (w world) jks(t *testing.T, withKey bool) string {
	store, file := keystore.New(), new(bytes.Buffer)
	cert := func(i tlstest.Identity) keystore.Certificate {
		return keystore.Certificate{Type: "X.509", Content: i.Cert.Raw}
	}
	err := store.SetTrustedCertificateEntry("root", keystore.TrustedCertificateEntry{Certificate: cert(w.root)})
	if withKey {
		entry := keystore.PrivateKeyEntry{PrivateKey: w.leaf.KeyDER(t), CertificateChain: []keystore.Certificate{cert(w.leaf), cert(w.middle)}}
		err = errors.Join(err, store.SetPrivateKeyEntry("key", entry, []byte("key-secret")))
	}
	if err := errors.Join(err, store.Store(file, []byte("store-secret"))); err != nil {
		t.Fatal(err)
	}
	return tlstest.File(t, file.Bytes())
}

func (w world) pkcs12(t *testing.T) string {
	return tlstest.File(t, must(pkcs12.Modern.Encode(w.leaf.Key, w.leaf.Cert, []*x509.Certificate{w.root.Cert, w.middle.Cert}, "store-secret")))
}

// tripleDESKey cuts the encrypted key out of a store that another library wrote.
func (w world) tripleDESKey() string {
	store := must(pkcs12.LegacyDES.Encode(w.leaf.Key, w.leaf.Cert, nil, "key-secret"))
	const sequenceHeaders = 3 + 2
	start := bytes.LastIndex(store, must(asn1.Marshal(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}))) - sequenceHeaders
	var key asn1.RawValue
	must(asn1.Unmarshal(store[start:], &key))
	return tlstest.PEM("ENCRYPTED PRIVATE KEY", key.FullBytes)
}

func (w world) aesKey() string {
	return tlstest.PEM("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(w.leaf.Key, []byte("key-secret"), nil)))
}

func with(base props, more props) props {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

func TestStoresServeMutualTLS(t *testing.T) {
	w := newWorld(t)
	oneLine := strings.NewReplacer("\n", " ").Replace
	trustPKCS12 := tlstest.File(t, must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{w.root.Cert}, "store-secret")))
	for name, config := range map[string]props{
		"inline PEM":        with(w.trust, w.identity),
		"PEM on one line":   {"truststore.certificates": oneLine(w.root.CertPEM()), "keystore.key": oneLine(w.leaf.KeyPEM(t)), "keystore.certificate.chain": oneLine(w.middle.CertPEM() + w.leaf.CertPEM())},
		"PEM files":         {"truststore.type": "PEM", "truststore.location": tlstest.File(t, "A note\n"+w.root.CertPEM()), "keystore.type": "pem", "keystore.location": tlstest.File(t, w.leaf.CertPEM()+w.middle.CertPEM()+w.leaf.KeyPEM(t))},
		"AES key":           with(with(w.trust, w.identity), props{"keystore.key": w.aesKey(), "key.password": "key-secret"}),
		"triple DES key":    with(with(w.trust, w.identity), props{"keystore.key": w.tripleDESKey(), "key.password": "key-secret"}),
		"PKCS12 called JKS": {"truststore.location": trustPKCS12, "truststore.password": "store-secret", "keystore.location": w.pkcs12(t), "keystore.password": "store-secret"},
		"JKS called PKCS12": {"truststore.type": "PKCS12", "truststore.location": w.jks(t, false), "keystore.type": "PKCS12", "keystore.location": w.jks(t, true), "keystore.password": "store-secret", "key.password": "key-secret"},
	} {
		t.Run(name, func(t *testing.T) {
			s := settings(t, config)
			if _, err := handshake(t, s.Client(), must(s.Server(tls.RequireAndVerifyClientCert))); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestFaultsNameTheirKey(t *testing.T) {
	w := newWorld(t)
	jks, p12 := w.jks(t, true), w.pkcs12(t)
	for _, c := range []struct {
		config    props
		key, text string
	}{
		{props{"truststore.location": jks + ".missing"}, "truststore.location", "no such file"},
		{props{"truststore.location": t.TempDir()}, "truststore.location", "not a plain file"},
		{props{"truststore.location": tlstest.File(t, "a-secret")}, "truststore.location", "neither a JKS"},
		{props{"truststore.location": tlstest.File(t, "\xfe\xed\xfe\xed")}, "truststore.location", "damaged"},
		{props{"truststore.location": tlstest.File(t, w.root.CertPEM())}, "truststore.location", "rest.ssl.truststore.type=PEM"},
		{props{"truststore.location": jks, "truststore.password": "wrong-secret"}, "truststore.password", "password is wrong"},
		{props{"truststore.location": p12, "truststore.password": "wrong-secret"}, "truststore.password", "password is wrong"},
		{props{"truststore.certificates": "a-secret"}, "truststore.certificates", "no certificate"},
		{with(w.trust, props{"truststore.location": jks}), "truststore.location", "remove one"},
		{props{"keystore.location": p12, "keystore.password": "wrong-secret"}, "keystore.password", "password is wrong"},
		{props{"keystore.location": jks, "keystore.password": "store-secret"}, "key.password", "password is wrong"},
		{props{"keystore.location": w.jks(t, false), "keystore.password": "store-secret"}, "keystore.location", "no private key"},
		{with(w.identity, props{"keystore.key": w.aesKey(), "key.password": "wrong-secret"}), "key.password", "password is wrong"},
		{with(w.identity, props{"keystore.key": w.tripleDESKey()}), "key.password", "password is wrong"},
		{with(w.identity, props{"keystore.key": w.root.KeyPEM(t)}), "keystore.key", "no certificate matches"},
		{props{"keystore.key": w.leaf.KeyPEM(t)}, "keystore.certificate.chain", "needs its certificate"},
		{props{"enabled.protocols": "TLSv1,TLSv1.1"}, "enabled.protocols", "no TLS version"},
		{props{"cipher.suites": "TLS_DHE_RSA_WITH_AES_128_CBC_SHA"}, "cipher.suites", "no available suite"},
		{props{"endpoint.identification.algorithm": "none"}, "endpoint.identification.algorithm", "leave it empty"},
		{props{"engine.factory.class": "com.example.Factory"}, "engine.factory.class", "not supported"},
	} {
		_, faults := parse(c.config)
		if len(faults) != 1 || faults[0].Key != "rest.ssl."+c.key || !strings.Contains(faults[0].Message, c.text) || strings.Contains(faults.Error(), "-secret") {
			t.Errorf("want %s: %s, got %v", c.key, c.text, faults)
		}
	}
}

func TestSkippingTheHostNameStillChecksTheChain(t *testing.T) {
	w := newWorld(t)
	skip := props{"endpoint.identification.algorithm": ""}
	for _, c := range []struct {
		name   string
		server tlstest.Identity
		client props
		ok     bool
	}{
		{"another name", w.root.Issue(t, "other"), nil, false},
		{"another name, unchecked", w.root.Issue(t, "other"), skip, true},
		{"another authority, unchecked", tlstest.NewAuthority(t, "root").Issue(t, "broker"), skip, false},
	} {
		_, err := handshake(t, settings(t, w.trust, c.client).Client(), &tls.Config{Certificates: []tls.Certificate{c.server.TLS()}})
		if (err == nil) != c.ok {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestKeyStoreAsTrustStoreTrustsItsOwnCertificateOnly(t *testing.T) {
	w := newWorld(t)
	client := settings(t, props{"truststore.location": w.pkcs12(t), "truststore.password": "store-secret"})
	for server, ok := range map[tlstest.Identity]bool{w.leaf: true, w.root.Issue(t, "broker"): false} {
		if _, err := handshake(t, client.Client(), &tls.Config{Certificates: []tls.Certificate{server.TLS()}}); (err == nil) != ok {
			t.Errorf("want success %t, got %v", ok, err)
		}
	}
}

func TestVersionsAndSuites(t *testing.T) {
	w := newWorld(t)
	const suite = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	for _, c := range []struct {
		config props
		want   string
	}{
		{nil, "TLS 1.3"},
		{props{"protocol": "TLSv1.2"}, "TLS 1.2"},
		{props{"enabled.protocols": "TLSv1.2,TLSv1.1,TLSv1"}, "TLS 1.2"},
		{props{"cipher.suites": suite}, "TLS 1.2 " + suite},
	} {
		state, err := handshake(t, settings(t, w.trust, c.config).Client(), must(settings(t, w.identity).Server(tls.NoClientCert)))
		if got := tls.VersionName(state.Version) + " " + tls.CipherSuiteName(state.CipherSuite); err != nil || !strings.HasPrefix(got, c.want) {
			t.Errorf("%v: got %s, %v", c.config, got, err)
		}
	}
}

func TestServerNeedsItsStores(t *testing.T) {
	w := newWorld(t)
	for want, config := range map[string]props{"rest.ssl.keystore.location": w.trust, "rest.ssl.truststore.location": w.identity} {
		if _, err := settings(t, config).Server(tls.RequireAndVerifyClientCert); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
