// Package keystore reads keys and certificates from JKS, PKCS12 and PEM files, and builds TLS configurations from them.
// Start at [Of].
package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

const maxFileSize = 4 << 20

var (
	jksMagic   = []byte{0xfe, 0xed, 0xfe, 0xed}
	jceksMagic = []byte{0xce, 0xce, 0xce, 0xce}
)

// contents are the key and the certificates in one or more files. If there are several keys, the first is used.
type contents struct {
	key          crypto.PrivateKey
	certificates []*x509.Certificate
}

// A file is a key store or trust store. Its format is detected from its content, not from its name.
type file struct {
	// setting is the configuration key whose value is path.
	setting, path         string
	password, keyPassword string
}

// addTo reads the file into c. Unless withKey is set, the keys in a JKS file are not decrypted.
func (f file) addTo(c *contents, withKey bool) error {
	if f.path == "" {
		return fmt.Errorf("%s is not set: name a JKS, PKCS12 or PEM file", f.setting)
	}
	data, err := readFile(f.path)
	switch {
	case err != nil:
	case bytes.HasPrefix(data, jksMagic):
		err = c.addJKS(data, f, withKey)
	case bytes.HasPrefix(data, jceksMagic):
		err = errors.New("gale does not read JCEKS; convert it with keytool -importkeystore")
	case bytes.Contains(data, []byte("-----BEGIN ")):
		err = c.addPEM(data)
	default:
		err = c.addPKCS12(data, f.password)
	}
	if err != nil {
		return fmt.Errorf("%s: %s: %w", f.setting, f.path, err)
	}
	return nil
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("it has more than %d MiB", maxFileSize>>20)
	}
	return data, err
}

func (c *contents) addCertificate(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err == nil {
		c.certificates = append(c.certificates, certificate)
	}
	return err
}

func (c *contents) addJKS(data []byte, f file, withKey bool) error {
	store := jks.New(jks.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(f.password)); err != nil {
		return fmt.Errorf("wrong password, or a damaged file: %w", err)
	}
	for _, alias := range store.Aliases() {
		chain, _ := store.GetPrivateKeyEntryCertificateChain(alias) // This fails for a trusted certificate, which is handled next.
		if trusted, err := store.GetTrustedCertificateEntry(alias); err == nil {
			chain = append(chain, trusted.Certificate)
		} else if !withKey {
			chain = chain[:min(len(chain), 1)] // Like Java, do not trust an issuer just because it is in a key's chain.
		} else if c.key == nil {
			entry, err := store.GetPrivateKeyEntry(alias, []byte(cmp.Or(f.keyPassword, f.password)))
			if err == nil {
				c.key, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
			}
			if err != nil {
				return fmt.Errorf("the key %q has another password, or is of an unknown kind: %w", alias, err)
			}
		}
		for _, certificate := range chain {
			if err := c.addCertificate(certificate.Content); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *contents) addPKCS12(data []byte, password string) error {
	trusted, err := pkcs12.DecodeTrustStore(data, password)
	if err == nil {
		c.certificates = append(c.certificates, trusted...)
		return nil
	}
	key, first, others, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return errors.New("wrong password")
	} else if err != nil {
		return fmt.Errorf("want JKS, PEM, or PKCS12 with one key or from keytool -importcert: %w", err)
	}
	c.key = key
	c.certificates = append(append(c.certificates, first), others...)
	return nil
}

func (c *contents) addPEM(data []byte) (err error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	for block, rest := pem.Decode(data); block != nil && err == nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type == "CERTIFICATE":
			err = c.addCertificate(block.Bytes)
		case c.key != nil:
		case block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "":
			err = errors.New("its key is encrypted; decrypt it with openssl pkey, or use PKCS12")
		case block.Type == "PRIVATE KEY":
			c.key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
		case block.Type == "RSA PRIVATE KEY":
			c.key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		case block.Type == "EC PRIVATE KEY":
			c.key, err = x509.ParseECPrivateKey(block.Bytes)
		}
	}
	return err
}

// identity returns the key with its certificate chain, as far as the files hold the issuers.
func (c *contents) identity() (*tls.Certificate, error) {
	signer, ok := c.key.(crypto.Signer)
	if !ok {
		return nil, errors.New("it holds no private key")
	}
	public, _ := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	at := slices.IndexFunc(c.certificates, func(x *x509.Certificate) bool { return public.Equal(x.PublicKey) })
	if at < 0 {
		return nil, errors.New("it holds no certificate for its key")
	}
	identity := &tls.Certificate{PrivateKey: c.key, Leaf: c.certificates[at]}
	for rest := slices.Clone(c.certificates); at >= 0; {
		last := rest[at]
		identity.Certificate = append(identity.Certificate, last.Raw)
		rest = slices.DeleteFunc(rest, last.Equal)
		at = slices.IndexFunc(rest, func(x *x509.Certificate) bool { return bytes.Equal(x.RawSubject, last.RawIssuer) })
	}
	return identity, nil
}
