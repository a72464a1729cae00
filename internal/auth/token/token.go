// Package token lets a worker log in with one of Storm's worker tokens, which Nimbus puts among the topology's
// credentials. It is separate from thriftauth so that users' programs do not link Kerberos and key stores.
package token

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net"

	"github.com/gale/gale/internal/auth/sasl"
	"github.com/gale/gale/internal/auth/tlsverify"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/compressed"
)

// Service is the daemon that a token is valid for.
type Service int32

// The services, as Storm numbers them.
const (
	Nimbus Service = iota
	DRPC
	Supervisor
)

func (s Service) String() string { return [...]string{"NIMBUS", "DRPC", "SUPERVISOR"}[s] }

// Key returns the name of the service's token among a topology's credentials.
func (s Service) Key() string { return "STORM_WORKER_TOKEN_" + s.String() }

// Token is Storm's WorkerToken. Info serves as the name, and Signature as the password, in DIGEST-MD5.
type Token struct {
	Service Service `thrift:"1,required"`
	// Info is an encoded [Info], and Signature its HMAC.
	Info      []byte `thrift:"2,required"`
	Signature []byte `thrift:"3,required"`
}

// Info is Storm's WorkerTokenInfo: whose token it is, and when it expires.
type Info struct {
	User         string `thrift:"1,required"`
	Topology     string `thrift:"2,required"`
	KeyVersion   int64  `thrift:"3,required"`
	ExpiryMillis int64  `thrift:"4,required"`
}

// maxSize bounds a token once it is decompressed.
const maxSize = 4 << 10

// Decode reads a [Token] or an [Info], which Storm writes as compressed Thrift.
func Decode(stored []byte, v any) error {
	data, err := compressed.Expand(stored, maxSize)
	if err != nil {
		return err
	}
	return thrift.Unmarshal(data, v)
}

// Find returns a topology's token for a service.
func Find(credentials map[string]string, s Service) (t Token, found bool) {
	stored, err := base64.StdEncoding.DecodeString(credentials[s.Key()])
	found = err == nil && Decode(stored, &t) == nil
	return t, found
}

// Protocol is the ALPN name by which a worker tells Nimbus's TLS port that it will log in with a token, and not with a
// certificate.
const Protocol = "gale-worker-token"

// DialOptions say how a worker connects and logs in to a service.
type DialOptions struct {
	// Login says that the service requires a token.
	Login bool `json:"login,omitempty"`
	// Trusted holds the root certificates, as PEM, if the service uses TLS.
	Trusted    string `json:"trusted,omitempty"`
	VerifyHost bool   `json:"verifyHost,omitempty"`
}

// Dial returns a client. It calls credentials for each new connection, so that it always uses the latest token.
func (r DialOptions) Dial(address string, s Service, credentials func() map[string]string) *thrift.Client {
	client := thrift.NewClient("tcp", address)
	if !r.Login {
		return client
	}
	host, _, _ := net.SplitHostPort(address)
	client.Unframed = r.Trusted != ""
	client.Open = func(_ context.Context, conn net.Conn) (net.Conn, error) {
		t, found := Find(credentials(), s)
		if !found {
			return nil, errors.New("the server wants a login, and the topology has no worker token: only a Nimbus that is set to want one gives that")
		}
		if r.Trusted != "" {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM([]byte(r.Trusted))
			settings := tlsverify.ClientConfig(roots, host, r.VerifyHost)
			settings.NextProtos = []string{Protocol}
			conn = tls.Client(conn, settings)
		}
		text := base64.StdEncoding.EncodeToString
		return conn, sasl.LogIn(conn, sasl.Digest, sasl.DigestClient(sasl.Login{Name: text(t.Info)}, text(t.Signature), sasl.Service+"/"+host))
	}
	return client
}
