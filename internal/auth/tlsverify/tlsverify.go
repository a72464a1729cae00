// Package tlsverify verifies the certificates of servers. It is separate from keystore so that workers can use it
// without linking the readers of JKS and PKCS12.
package tlsverify

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
)

// ClientConfig returns the TLS configuration of a client that trusts only roots. It replaces Go's verification, which
// refuses a certificate that names its host only as the common name, as keytool's do by default.
func ClientConfig(roots *x509.CertPool, host string, verifyHost bool) *tls.Config {
	return &tls.Config{ServerName: host, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, issuer := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(issuer)
		}
		byCommonName := len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && strings.EqualFold(leaf.Subject.CommonName, host)
		if verifyHost && !byCommonName {
			options.DNSName = host
		}
		if _, err := leaf.Verify(options); err != nil {
			return fmt.Errorf("the server's certificate, for %.200q, is refused: %w", leaf.Subject, err)
		}
		return nil
	}}
}
