package couchbase

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/connstr"

	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	seedsKey       = "couchbase.seed.nodes"
	userKey        = "couchbase.username"
	passwordKey    = "couchbase.password"
	bucketKey      = "couchbase.bucket"
	networkKey     = "couchbase.network"
	timeoutKey     = "couchbase.bootstrap.timeout"
	tlsKey         = "couchbase.enable.tls"
	trustPEMKey    = "couchbase.trust.certificate.path"
	certificateKey = "couchbase.client.certificate.path"
)

// cluster is how to reach a bucket.
type cluster struct {
	seeds           connstr.ConnSpec
	bucket, network string
	timeout         time.Duration
	login           login
	tls             *tls.Config // nil without TLS
}

func declareCluster(o *plugin.Options) *cluster {
	c := &cluster{}
	security := o.Group("Security")
	o = o.Group("Connection")
	seeds := o.List(seedsKey, "", "Nodes of the cluster, each as host or host:port with the port of the data service. One host without a port may be a DNS SRV name.",
		plugin.Required, plugin.Destination)
	c.login.user = o.String(userKey, "", "The user, who needs the role Data DCP Reader. Required without a client certificate.", plugin.Important, plugin.NoDefault)
	c.login.password = declareSecret(o, passwordKey, "The user's password.", "KAFKA_COUCHBASE_PASSWORD", plugin.Important)
	c.bucket = o.String(bucketKey, "", "The bucket to read.", plugin.Required)
	c.network = o.String(networkKey, "auto", "Which of the nodes' addresses to use: `default`, `external`, or `auto` for those that the seed nodes are among.",
		plugin.Offering("auto", "default", "external"), plugin.Destination)
	if c.timeout = declareDuration(o, timeoutKey, "30s", "How long connecting, opening a stream or a silent node may take before that is an outage."); c.timeout == 0 {
		o.Fault(timeoutKey, "must be more than 0")
	}
	c.declareTLS(security)

	scheme := "couchbase://"
	if c.tls != nil {
		scheme = "couchbases://"
	}
	var err error
	list := strings.TrimPrefix(strings.Join(seeds, ","), scheme)
	if c.seeds, err = connstr.Parse(scheme + list); err != nil || len(c.seeds.Addresses) == 0 || strings.ContainsAny(list, "/?@ ") {
		o.Fault(seedsKey, "is not a list of host or host:port; for TLS, set %s", tlsKey)
	}
	if c.login.certificate == nil && c.login.user == "" {
		o.Fault(userKey, "is required, unless %s is given", certificateKey)
	}
	if c.login.certificate == nil && c.login.password.Reveal() == "" {
		o.Fault(passwordKey, "is required, unless %s is given", certificateKey)
	}
	return c
}

func declareSecret(o *plugin.Options, key, doc, variable string, traits ...plugin.Trait) plugin.Secret {
	given := o.Secret(key, doc+" The worker's environment variable "+variable+" overrides it.", traits...)
	return plugin.NewSecret(cmp.Or(os.Getenv(variable), given.Reveal()))
}

func (c *cluster) declareTLS(o *plugin.Options) {
	const (
		hostnameKey            = "couchbase.enable.hostname.verification"
		trustStoreKey          = "couchbase.trust.store.path"
		trustPasswordKey       = "couchbase.trust.store.password"
		certificatePasswordKey = "couchbase.client.certificate.password"
	)
	enabled := o.Bool(tlsKey, false, "Whether to connect with TLS.", plugin.Destination)
	checkHost := o.Bool(hostnameKey, true, "Must be true with TLS: the client library cannot check a certificate without its host name.")
	trustPEM := o.String(trustPEMKey, "", "A PEM file with the authorities to trust. With neither this nor a trust store, they are the system's.", plugin.Destination)
	trustStore := o.String(trustStoreKey, "", "A JKS or PKCS12 file with the authorities to trust.", plugin.Destination)
	trustPassword := declareSecret(o, trustPasswordKey, "The trust store's password.", "KAFKA_COUCHBASE_TRUST_STORE_PASSWORD")
	certificate := o.String(certificateKey, "", "A JKS or PKCS12 file with a key and certificate to log in with, in place of a password.")
	certificatePassword := declareSecret(o, certificatePasswordKey, "That file's password.", "KAFKA_COUCHBASE_CLIENT_CERTIFICATE_PASSWORD")
	if !enabled {
		if certificate != "" {
			o.Fault(certificateKey, "needs %s=true", tlsKey)
		}
		return
	}
	if !checkHost {
		o.Fault(hostnameKey, "cannot be false, as that would turn off every check of the server: give the nodes certificates that name them, and remove this option")
	}

	// The stores are Kafka's under other names.
	stores, ourKeys := map[string]string{}, map[string]string{}
	set := func(kafkaKey, ourKey, value string) {
		stores["ssl."+kafkaKey], ourKeys["ssl."+kafkaKey] = value, ourKey
	}
	switch {
	case trustPEM != "" && trustStore != "":
		o.Fault(trustPEMKey, "cannot be combined with %s: remove one of them", trustStoreKey)
	case trustPEM != "":
		set("truststore.location", trustPEMKey, trustPEM)
		set("truststore.type", trustPEMKey, "PEM")
	default:
		set("truststore.location", trustStoreKey, trustStore)
		set("truststore.password", trustPasswordKey, trustPassword.Reveal())
	}
	set("keystore.location", certificateKey, certificate)
	set("keystore.password", certificatePasswordKey, certificatePassword.Reveal())
	kafkaOptions := plugin.NewOptions(stores)
	c.tls = tlsconf.Declare(kafkaOptions).Client()
	faults, _ := kafkaOptions.Finish()
	ourAdvice := strings.NewReplacer("set ssl.truststore.type=PEM", "give it as "+trustPEMKey, "set ssl.keystore.type=PEM", "convert it with openssl pkcs12 -export")
	for _, fault := range faults {
		o.Fault(cmp.Or(ourKeys[fault.Key], certificatePasswordKey), "%s", ourAdvice.Replace(fault.Message))
	}
	if len(c.tls.Certificates) > 0 {
		c.login = login{certificate: &c.tls.Certificates[0]}
	}
}

func (c *cluster) security() gocbcore.SecurityConfig {
	config := gocbcore.SecurityConfig{UseTLS: c.tls != nil, Auth: c.login}
	// A provider that gave nil would turn off every check.
	if c.tls != nil && c.tls.RootCAs != nil {
		config.TLSRootCAProvider = func() *x509.CertPool { return c.tls.RootCAs }
	}
	return config
}

// login is a gocbcore.AuthProvider with a password or else a certificate.
type login struct {
	user        string
	password    plugin.Secret
	certificate *tls.Certificate
}

func (login) SupportsTLS() bool      { return true }
func (l login) SupportsNonTLS() bool { return l.certificate == nil }

func (l login) Certificate(gocbcore.AuthCertRequest) (*tls.Certificate, error) {
	return l.certificate, nil
}

func (l login) Credentials(gocbcore.AuthCredsRequest) ([]gocbcore.UserPassPair, error) {
	return []gocbcore.UserPassPair{{Username: l.user, Password: l.password.Reveal()}}, nil
}
