package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"time"
)

var errWrongSecret = errors.New("it does not have this topology's secret")

// Authenticator admits only the workers that share a secret. They derive one key from the secret, and each proves in
// a TLS handshake that it has that key. A nil Authenticator admits everyone.
type Authenticator struct {
	config *tls.Config
	// encrypt keeps TLS for the frames too.
	encrypt bool
}

// NewAuthenticator returns the authenticator for a topology's secret.
func NewAuthenticator(secret string, encrypt bool) (*Authenticator, error) {
	seed := sha256.Sum256([]byte("gale transport\x00" + secret))
	key := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &Authenticator{encrypt: encrypt, config: &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // The key is pinned below, so names and dates mean nothing.
		VerifyConnection: func(state tls.ConnectionState) error {
			if !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}}, nil
}

// authenticate returns the connection that carries the frames, once the other end has proved that it has the key.
func (s *Authenticator) authenticate(conn net.Conn, dialled bool) (net.Conn, error) {
	if s == nil {
		return conn, nil
	}
	err := conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if err != nil {
		return nil, err
	}
	// The listener's one byte says that it has read the whole handshake, so TLS cannot swallow a plain frame.
	var secured *tls.Conn
	if dialled {
		secured = tls.Client(conn, s.config)
		_, err = io.ReadFull(secured, []byte{0})
	} else {
		secured = tls.Server(conn, s.config)
		_, err = secured.Write([]byte{0})
	}
	if err != nil {
		return nil, fmt.Errorf("the other end is not authenticated: %w", err)
	}
	if s.encrypt {
		conn = secured
	}
	return conn, conn.SetDeadline(time.Time{})
}
