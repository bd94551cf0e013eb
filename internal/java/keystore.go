package java

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf16"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// The errors of a key store that a password would mend.
var (
	ErrStorePassword = errors.New("the store's password is wrong, or the file is damaged")
	ErrKeyPassword   = errors.New("the private key's password is wrong")
)

const jksMagic = "\xfe\xed\xfe\xed"

// ReadKeyStore returns the private keys of a JKS or PKCS12 store, each with its
// chain. Like Java, it tells the two formats apart by content. A PKCS12 store
// has one key, under the store's password.
func ReadKeyStore(file []byte, storePassword, keyPassword string) ([]tls.Certificate, error) {
	if !bytes.HasPrefix(file, []byte(jksMagic)) {
		identity, _, err := readPKCS12Key(file, storePassword)
		return []tls.Certificate{identity}, err
	}
	store, err := loadJKS(file, storePassword)
	if err != nil {
		return nil, err
	}
	var identities []tls.Certificate
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, jksPassword(keyPassword))
		if err != nil {
			return nil, ErrKeyPassword
		}
		var identity tls.Certificate
		if identity.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey); err != nil {
			return nil, fmt.Errorf("entry %q is not an RSA, EC or Ed25519 key: %w", alias, err)
		}
		for _, cert := range entry.CertificateChain {
			identity.Certificate = append(identity.Certificate, cert.Content)
		}
		identities = append(identities, identity)
	}
	if len(identities) == 0 {
		return nil, errors.New("it holds no private key; is it the trust store?")
	}
	return identities, nil
}

// ReadTrustStore returns the certificates that Java trusts in a JKS or PKCS12
// store: the trusted entries, and each private key's own certificate. Without a
// password, a JKS store is read unchecked.
func ReadTrustStore(file []byte, password string) ([]*x509.Certificate, error) {
	if !bytes.HasPrefix(file, []byte(jksMagic)) {
		certs, err := pkcs12.DecodeTrustStore(file, password)
		if err == nil {
			return certs, nil
		}
		if identity, others, keyErr := readPKCS12Key(file, password); keyErr == nil {
			return append(others, identity.Leaf), nil
		}
		return nil, pkcs12Error(err)
	}
	store, err := loadJKS(file, password)
	if err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	for _, alias := range store.Aliases() {
		var der []byte
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			der = entry.Certificate.Content
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			der = chain[0].Content
		}
		// Copies of a JDK's cacerts hold old authorities that Go refuses to parse.
		if cert, err := x509.ParseCertificate(der); err == nil {
			certs = append(certs, cert)
		}
	}
	return certs, nil
}

// loadJKS checks the store's closing digest itself, since the library can
// neither skip the check nor report a wrong password by type.
func loadJKS(file []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases())
	body := slices.Clip(file[:max(0, len(file)-sha1.Size)])
	if password != "" && !bytes.Equal(file[len(body):], jksDigest(body, password)) {
		return store, ErrStorePassword
	}
	if err := store.Load(bytes.NewReader(append(body, jksDigest(body, "")...)), nil); err != nil {
		return store, fmt.Errorf("the JKS store is damaged: %w", err)
	}
	return store, nil
}

func jksDigest(body []byte, password string) []byte {
	sum := sha1.Sum(slices.Concat(PasswordBytes(password), []byte("Mighty Aphrodite"), body))
	return sum[:]
}

// PasswordBytes returns a password as key stores hash it: in big-endian UTF-16.
func PasswordBytes(password string) []byte {
	var b []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		b = binary.BigEndian.AppendUint16(b, unit)
	}
	return b
}

// jksPassword gives the library, which widens each byte to a char, Latin-1.
func jksPassword(password string) []byte {
	var b []byte
	for _, r := range password {
		b = append(b, byte(r))
	}
	return b
}

// readPKCS12Key returns the store's key with its chain, and the certificates left over.
func readPKCS12Key(file []byte, password string) (identity tls.Certificate, others []*x509.Certificate, err error) {
	key, first, rest, err := pkcs12.DecodeChain(file, password)
	if err != nil {
		return identity, nil, pkcs12Error(err)
	}
	return Chain(key, append([]*x509.Certificate{first}, rest...))
}

// Chain picks from certs, in any order, the certificate of key and those of its
// issuers. It also returns the ones left over.
func Chain(key crypto.PrivateKey, certs []*x509.Certificate) (identity tls.Certificate, others []*x509.Certificate, err error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return identity, nil, errors.New("the private key is not an RSA, EC or Ed25519 key")
	}
	i := slices.IndexFunc(certs, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	})
	if i < 0 {
		return identity, nil, errors.New("no certificate matches the private key")
	}
	identity.PrivateKey, identity.Leaf, others = key, certs[i], slices.Clone(certs)
	for i >= 0 {
		cert := others[i]
		identity.Certificate = append(identity.Certificate, cert.Raw)
		others = slices.Delete(others, i, i+1)
		if bytes.Equal(cert.RawIssuer, cert.RawSubject) {
			break
		}
		i = slices.IndexFunc(others, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, cert.RawIssuer) })
	}
	return identity, others, nil
}

func pkcs12Error(err error) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return ErrStorePassword
	}
	return fmt.Errorf("it is neither a JKS store nor a usable PKCS12 store (%.100s)", err.Error())
}
