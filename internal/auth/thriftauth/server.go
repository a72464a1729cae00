// Package thriftauth sets up authentication for Thrift servers and clients, by TLS or SASL, from Storm's transport
// keys. [ServerSecurity] is the server's side, and [Dialer] is the client's.
package thriftauth

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/kerberos"
	"github.com/gale/gale/internal/auth/keystore"
	"github.com/gale/gale/internal/auth/sasl"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
)

// stormPlainPassword is the fixed password that Storm's client sends with PLAIN.
const stormPlainPassword = "password"

// ServerSecurity says how callers authenticate on one port. The zero value accepts everyone, as anonymous.
type ServerSecurity struct {
	// Tokens, if set, lets workers log in with their tokens.
	Tokens *TokenVerifier
	// Impersonation lets a caller ask to act as another user. The authorizer then decides whether it may.
	Impersonation bool

	class    string
	users    map[string]string
	kerberos *kerberos.Service
	tls      *tls.Config
	// requiresCertificate says that a TLS client must present a certificate.
	requiresCertificate bool
}

// NewServerSecurity returns the SASL settings of a service. key is the service's own transport key, such as
// nimbus.thrift.transport.
func NewServerSecurity(cfg conf.Config, key conf.Key[string]) (d ServerSecurity, err error) {
	var section jaas.Section
	d.class = conf.TransportOf(cfg, key)
	switch d.class {
	case conf.SimpleTransport:
		return ServerSecurity{}, nil
	case conf.PlainTransport:
		section, err = jaas.Find(cfg, jaas.Server)
	case conf.DigestTransport:
		section, err = jaas.Require(cfg, jaas.Server)
		if err == nil && len(section.Users()) == 0 {
			err = fmt.Errorf("the section %s of %s lists nobody; add user_NAME=\"PASSWORD\"", jaas.Server, conf.LoginConfig.Get(cfg))
		}
	case conf.KerberosTransport:
		section, err = jaas.Require(cfg, jaas.Server)
		if err == nil {
			d.kerberos, err = kerberos.NewService(section["principal"], section["keyTab"])
		}
		return d, err
	default:
		err = unknownTransport(key, d.class)
	}
	d.users = section.Users()
	return d, err
}

func unknownTransport(key conf.Key[string], class string) error {
	return fmt.Errorf("%s or %s is %s, which gale lacks for this port", key.Name, conf.ThriftTransport.Name, class)
}

// NewTLSServerSecurity returns the settings of a TLS port, with the key stores under prefix.
func NewTLSServerSecurity(cfg conf.Config, prefix string, requiresCertificate bool) (d ServerSecurity, err error) {
	clients := tls.NoClientCert
	d.requiresCertificate = requiresCertificate
	if requiresCertificate {
		clients = tls.RequireAndVerifyClientCert
	}
	d.tls, err = keystore.Of(cfg, prefix).Server(clients)
	return d, err
}

// Identifies reports whether every caller gets a name, verified or not.
func (d ServerSecurity) Identifies() bool { return d.class != "" || d.tls != nil }

// Authenticates reports whether callers' names are verified. PLAIN without a list of users accepts any name.
func (d ServerSecurity) Authenticates() bool {
	return d.kerberos != nil || len(d.users) > 0 || d.requiresCertificate
}

// Apply makes a server authenticate each connection, and put the [auth.Caller] into the context of its calls. It
// returns s.
func (d ServerSecurity) Apply(s *thrift.Server) *thrift.Server {
	s.Unframed = d.tls != nil
	s.Open = func(ctx context.Context, conn net.Conn) (_ context.Context, _ net.Conn, err error) {
		var caller auth.Caller
		if d.tls != nil {
			caller, conn, err = d.handshakeTLS(ctx, conn)
		} else if d.class != "" {
			caller, err = d.logIn(ctx, conn)
		}
		caller.From = auth.HostOf(conn.RemoteAddr().String())
		return auth.WithCaller(ctx, caller), conn, err
	}
	return s
}

func (d ServerSecurity) handshakeTLS(ctx context.Context, conn net.Conn) (auth.Caller, net.Conn, error) {
	byToken := false
	secured := tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		settings, err := d.tls.GetConfigForClient(hello)
		byToken = err == nil && d.Tokens != nil && slices.Contains(hello.SupportedProtos, token.Protocol)
		if byToken {
			settings.ClientAuth = tls.NoClientCert
			settings.NextProtos = []string{token.Protocol}
		}
		return settings, err
	}})
	if err := secured.HandshakeContext(ctx); err != nil {
		return auth.Caller{}, conn, err
	}
	if byToken {
		caller, err := d.logIn(ctx, secured)
		return caller, secured, err
	}
	caller := auth.CertificateCaller(secured.ConnectionState())
	caller.Principal = cmp.Or(caller.Principal, "CN=ANONYMOUS") // Storm's name for a client without a certificate.
	return caller, secured, nil
}

func (d ServerSecurity) password(name string) (string, bool) {
	if d.class == conf.PlainTransport && len(d.users) == 0 {
		return stormPlainPassword, true
	}
	password, known := d.users[name]
	return password, known
}

func (d ServerSecurity) logIn(ctx context.Context, conn net.Conn) (auth.Caller, error) {
	var worker auth.Caller
	offered := map[string]sasl.Server{}
	if d.Tokens != nil || d.class == conf.DigestTransport {
		offered[sasl.Digest] = sasl.DigestServer(func(name string) (password string, known bool) {
			password, known = d.users[name]
			if !known && d.Tokens != nil {
				password, worker, known = d.Tokens.lookUp(ctx, name)
			}
			return password, known
		})
	}
	if d.class == conf.PlainTransport {
		offered[sasl.Plain] = sasl.PlainServer(d.password)
	} else if d.kerberos != nil {
		offered[sasl.GSSAPI] = d.kerberos.Server(auth.HostOf(conn.RemoteAddr().String()))
	}
	for mechanism, step := range offered {
		offered[mechanism] = func(response []byte) ([]byte, *sasl.Login, error) {
			challenge, who, err := step(response)
			if who != nil && who.As != "" && who.As != who.Name && (!d.Impersonation || worker.Topology != "") {
				return nil, nil, fmt.Errorf("%.100q cannot act as another here; unset %s", who.Name, conf.DoAsUser.Name)
			}
			return challenge, who, err
		}
	}
	switch who, err := sasl.Accept(conn, offered); {
	case err != nil:
		return auth.Caller{}, err
	case worker.Topology != "":
		return worker, nil
	case who.As == "" || who.As == who.Name:
		return auth.Caller{Principal: who.Name}, nil
	default:
		return auth.Caller{Principal: who.As, RealPrincipal: who.Name}, nil
	}
}
