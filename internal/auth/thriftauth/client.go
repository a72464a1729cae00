package thriftauth

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strings"

	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/kerberos"
	"github.com/gale/gale/internal/auth/keystore"
	"github.com/gale/gale/internal/auth/sasl"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
)

// ClientKeyStorePrefix is the prefix of the keys that name a client's key store and trust store.
const ClientKeyStorePrefix = "nimbus.thrift.tls.client"

// A Dialer makes authenticating clients of one service. It reads its files for each connection. The zero value does not
// log in.
type Dialer struct {
	cfg    conf.Config
	key    conf.Key[string]
	stores *keystore.Stores
}

// NewDialer returns the dialer of a service. key is the service's own transport key, such as drpc.thrift.transport.
func NewDialer(cfg conf.Config, key conf.Key[string]) Dialer { return Dialer{cfg: cfg, key: key} }

// NewNimbusDialer returns the dialer of Nimbus, which uses TLS if the configuration says so.
func NewNimbusDialer(cfg conf.Config) Dialer {
	d := NewDialer(cfg, conf.NimbusTransport)
	if conf.NimbusUseTLS.Get(cfg) || conf.NimbusTLSOnly.Get(cfg) {
		d.stores = keystore.Of(cfg, ClientKeyStorePrefix)
	}
	return d
}

// UsesTLS reports whether the dialer connects by TLS.
func (d Dialer) UsesTLS() bool { return d.stores != nil }

// Address returns the host:port of a Nimbus, with its plain or its TLS port. tlsPort is 0 if it is not known.
func (d Dialer) Address(host string, port, tlsPort int32) string {
	if d.UsesTLS() {
		port = cmp.Or(tlsPort, int32(conf.NimbusTLSPort.Get(d.cfg)), port)
	}
	return net.JoinHostPort(host, fmt.Sprint(port))
}

// Dial returns a client of the server at host:port.
func (d Dialer) Dial(address string) *thrift.Client {
	client := thrift.NewClient("tcp", address)
	host, _, _ := net.SplitHostPort(address)
	client.Unframed = d.stores != nil
	client.Open = func(ctx context.Context, conn net.Conn) (net.Conn, error) {
		conn, err := d.open(ctx, conn, host)
		if err != nil {
			return nil, &LoginError{err}
		}
		return conn, nil
	}
	return client
}

// LoginError says that the server was reached, but that the TLS handshake or the login failed.
type LoginError struct{ error }

func (d Dialer) open(ctx context.Context, conn net.Conn, host string) (net.Conn, error) {
	if d.UsesTLS() {
		settings, err := d.settings(host)
		if err != nil {
			return nil, err
		}
		secured := tls.Client(conn, settings)
		return secured, secured.HandshakeContext(ctx)
	}
	mechanism, step, err := d.login(ctx, host)
	if err == nil && step != nil {
		err = sasl.LogIn(conn, mechanism, step)
	}
	return conn, err
}

func (d Dialer) settings(host string) (*tls.Config, error) {
	if conf.NimbusTLSPort.Get(d.cfg) == 0 {
		return nil, fmt.Errorf("%s or %s is set, so %s must be", conf.NimbusUseTLS.Name, conf.NimbusTLSOnly.Name, conf.NimbusTLSPort.Name)
	}
	if conf.DoAsUser.Get(d.cfg) != "" {
		return nil, fmt.Errorf("%s needs SASL: with TLS, a client is who its certificate says", conf.DoAsUser.Name)
	}
	settings, err := d.stores.Client(host, conf.TLSVerifyHost.Get(d.cfg))
	if err == nil && conf.NimbusTLSClientAuth.Get(d.cfg) {
		_, err = d.stores.Identity()
	}
	return settings, err
}

// login returns the SASL mechanism and its steps, or nil steps if the service requires no login.
func (d Dialer) login(ctx context.Context, host string) (mechanism string, _ sasl.Client, _ error) {
	as := conf.DoAsUser.Get(d.cfg)
	switch class := conf.TransportOf(d.cfg, d.key); class {
	case conf.SimpleTransport:
		return "", nil, nil
	case conf.PlainTransport:
		section, err := jaas.Find(d.cfg, jaas.Client)
		who := sasl.Login{Name: cmp.Or(section["username"], ownName()), As: as}
		return sasl.Plain, sasl.PlainClient(who, cmp.Or(section["password"], stormPlainPassword)), err
	case conf.DigestTransport:
		section, err := jaas.Require(d.cfg, jaas.Client)
		if err == nil && section["username"] == "" {
			err = errors.New("the JAAS section " + jaas.Client + " needs a username and a password")
		}
		return sasl.Digest, sasl.DigestClient(sasl.Login{Name: section["username"], As: as}, section["password"], sasl.Service+"/"+host), err
	case conf.KerberosTransport:
		section, err := jaas.Require(d.cfg, jaas.Client)
		return sasl.GSSAPI, kerberos.Client(ctx, section, cmp.Or(section["serviceName"], sasl.Service)+"/"+strings.ToLower(host), as), err
	default:
		return "", nil, unknownTransport(d.key, class)
	}
}

func ownName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}

// Check returns an error if no login could succeed, because a key, a file or a password is missing. It connects to
// nothing.
func (d Dialer) Check() error {
	if d.stores != nil {
		_, err := d.settings("")
		return err
	}
	mechanism, _, err := d.login(context.Background(), "")
	if err == nil && mechanism == sasl.GSSAPI {
		section, _ := jaas.Find(d.cfg, jaas.Client) // login has already reported any error.
		err = kerberos.Check(section)
	}
	return err
}

// WorkerDialOptions returns the options with which a worker connects to this dialer's service.
func (d Dialer) WorkerDialOptions() (r token.DialOptions, err error) {
	r.Login = d.stores != nil || conf.TransportOf(d.cfg, d.key) != conf.SimpleTransport
	if d.stores != nil {
		r.VerifyHost = conf.TLSVerifyHost.Get(d.cfg)
		r.Trusted, err = d.stores.TrustedPEM()
	}
	return r, err
}
