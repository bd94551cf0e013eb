package tlsconf

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/youmark/pkcs8"

	"github.com/millrace-cdc/millrace/internal/java"
)

const (
	oidPBES2 = "1.2.840.113549.1.5.13"
	// Java long read no other scheme well, so most keys made for Kafka use this one.
	oidSHA1And3DES = "1.2.840.113549.1.12.1.3"

	maxIterations = 10_000_000
)

var errDamagedKey = errors.New("the encrypted private key is damaged")

// decryptKey opens a PKCS #8 EncryptedPrivateKeyInfo.
func decryptKey(der []byte, password string) (crypto.PrivateKey, error) {
	var info struct {
		Scheme pkix.AlgorithmIdentifier
		Sealed []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil || len(info.Sealed) == 0 || len(info.Sealed)%des.BlockSize != 0 {
		return nil, errDamagedKey
	}
	switch scheme := info.Scheme.Algorithm.String(); scheme {
	case oidPBES2:
		key, _, err := pkcs8.ParsePrivateKey(der, []byte(password))
		if err != nil {
			return nil, java.ErrKeyPassword
		}
		return key, nil
	case oidSHA1And3DES:
		return decrypt3DES(info.Scheme.Parameters.FullBytes, info.Sealed, password)
	default:
		return nil, fmt.Errorf("the private key's encryption (%s) is not supported; convert it with openssl pkcs8 -topk8 -v2 aes-256-cbc", scheme)
	}
}

func decrypt3DES(parameters, sealed []byte, password string) (crypto.PrivateKey, error) {
	var p struct {
		Salt       []byte
		Iterations int
	}
	if _, err := asn1.Unmarshal(parameters, &p); err != nil || len(p.Salt) == 0 || p.Iterations > maxIterations {
		return nil, errDamagedKey
	}
	const forKey, forIV = 1, 2
	secret := append(java.PasswordBytes(password), 0, 0)
	block, err := des.NewTripleDESCipher(derive(forKey, secret, p.Salt, p.Iterations, 24))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(sealed))
	cipher.NewCBCDecrypter(block, derive(forIV, secret, p.Salt, p.Iterations, des.BlockSize)).CryptBlocks(plain, sealed)
	key, err := x509.ParsePKCS8PrivateKey(plain) // it stops before the padding
	if err != nil {
		return nil, java.ErrKeyPassword
	}
	return key, nil
}

// derive is the key derivation of RFC 7292, appendix B.2, with SHA-1.
func derive(purpose byte, secret, salt []byte, iterations, size int) []byte {
	const v = sha1.BlockSize
	fill := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	input := slices.Concat(fill([]byte{purpose}), fill(salt), fill(secret))
	var out []byte
	for len(out) < size {
		sum := sha1.Sum(input)
		for range iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)
		addend := fill(sum[:])
		for block := range slices.Chunk(input[v:], v) {
			for i, carry := v-1, 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}
