package tlsconf

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	truststoreLocation     = "ssl.truststore.location"
	truststorePassword     = "ssl.truststore.password"
	truststoreCertificates = "ssl.truststore.certificates"
	keystoreLocation       = "ssl.keystore.location"
	keystorePassword       = "ssl.keystore.password"
	keystoreKey            = "ssl.keystore.key"
	keystoreChain          = "ssl.keystore.certificate.chain"
	keyPassword            = "ssl.key.password"

	maxStoreSize = 16 << 20
)

func declareIsPEM(o *plugin.Options, key string) bool {
	return o.Choice(key, "JKS", []string{"JKS", "PKCS12", "PEM"}, "The file's format. JKS and PKCS12 each read both.") == "PEM"
}

type trustStore struct {
	location, password, inline string
	isPEM                      bool
}

func declareTrustStore(o *plugin.Options) trustStore {
	return trustStore{
		location: o.String(truststoreLocation, "", "The file of authorities to trust. Without one, the system's are trusted.", plugin.Destination),
		isPEM:    declareIsPEM(o, "ssl.truststore.type"),
		password: o.Secret(truststorePassword, "The trust store's password. A JKS store can be read without it.").Reveal(),
		inline:   o.Secret(truststoreCertificates, "The authorities to trust, as PEM text, in place of a file.", plugin.Destination).Reveal(),
	}
}

func (t trustStore) load(o *plugin.Options) *x509.CertPool {
	var certs []*x509.Certificate
	var err error
	key := truststoreLocation
	switch {
	case t.inline != "" && t.location != "":
		err = fmt.Errorf("%s is given too; remove one of them", o.Key(truststoreCertificates))
	case t.inline != "":
		key = truststoreCertificates
		certs, err = pemCertificates(t.inline)
	case t.location != "":
		certs, err = t.read(o)
	default:
		return nil
	}
	if err == nil && len(certs) == 0 {
		err = errors.New("it holds no certificate")
	}
	if errors.Is(err, java.ErrStorePassword) {
		key = truststorePassword
	}
	if err != nil {
		o.Fault(key, "cannot load the trust store: %v", err)
	}
	return certPool(certs)
}

func (t trustStore) read(o *plugin.Options) ([]*x509.Certificate, error) {
	file, err := readStore(t.location, t.isPEM, o.Key("ssl.truststore.type"))
	if err != nil {
		return nil, err
	}
	if t.isPEM {
		return pemCertificates(string(file))
	}
	return java.ReadTrustStore(file, t.password)
}

type keyStore struct {
	location, password, keyPassword, inlineKey, inlineChain string
	isPEM                                                   bool
}

func declareKeyStore(o *plugin.Options) keyStore {
	return keyStore{
		location:    o.String(keystoreLocation, "", "The file with this side's private key and certificate chain."),
		isPEM:       declareIsPEM(o, "ssl.keystore.type"),
		password:    o.Secret(keystorePassword, "The password of a JKS or PKCS12 key store.").Reveal(),
		keyPassword: o.Secret(keyPassword, "The password of an encrypted PEM key, or of a JKS key if it is not the store's.").Reveal(),
		inlineKey:   o.Secret(keystoreKey, "This side's private key, as PEM text, in place of a file.").Reveal(),
		inlineChain: o.Secret(keystoreChain, "The certificate chain of ssl.keystore.key, as PEM text.").Reveal(),
	}
}

func (k keyStore) load(o *plugin.Options) []tls.Certificate {
	var identities []tls.Certificate
	var err error
	key := keystoreLocation
	switch inline := k.inlineKey != "" || k.inlineChain != ""; {
	case inline && k.location != "":
		err = fmt.Errorf("%s or its chain is given too; keep the file or the text", o.Key(keystoreKey))
	case inline && k.inlineChain == "":
		key, err = keystoreChain, fmt.Errorf("%s needs its certificate chain", o.Key(keystoreKey))
	case inline:
		key = keystoreKey
		identities, err = pemIdentity(k.inlineKey+"\n"+k.inlineChain, k.keyPassword)
	case k.location != "":
		identities, err = k.read(o)
	}
	switch {
	case err == nil:
		return identities
	case errors.Is(err, java.ErrStorePassword):
		key = keystorePassword
	case errors.Is(err, java.ErrKeyPassword):
		key = keyPassword
	}
	o.Fault(key, "cannot load the key store: %v", err)
	return nil
}

func (k keyStore) read(o *plugin.Options) ([]tls.Certificate, error) {
	file, err := readStore(k.location, k.isPEM, o.Key("ssl.keystore.type"))
	if err != nil {
		return nil, err
	}
	if k.isPEM {
		return pemIdentity(string(file), k.keyPassword)
	}
	return java.ReadKeyStore(file, k.password, cmp.Or(k.keyPassword, k.password))
}

func readStore(path string, isPEM bool, typeKey string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxStoreSize {
		return nil, fmt.Errorf("%s is not a plain file of at most %d MiB", path, maxStoreSize>>20)
	}
	file, err := os.ReadFile(path)
	if err == nil && !isPEM && pemBlock.Match(file) {
		return nil, fmt.Errorf("%s is a PEM file; set %s=PEM", path, typeKey)
	}
	return file, err
}
