package nimbus

import (
	"fmt"
	"net"
	"strconv"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
)

// portSecurity says how callers authenticate on the plain port and on the TLS port. Any other port is like the
// plain one.
type portSecurity struct{ plain, secure thriftauth.ServerSecurity }

func newPortSecurity(cfg conf.Config, authorizer auth.Authorizer) (ports portSecurity, err error) {
	hasTLS, onlyTLS := conf.NimbusTLSPort.Get(cfg) > 0, conf.NimbusTLSOnly.Get(cfg)
	switch {
	case !hasTLS && (onlyTLS || conf.NimbusUseTLS.Get(cfg)):
		return ports, fmt.Errorf("%s or %s is set, so %s must be", conf.NimbusTLSOnly.Name, conf.NimbusUseTLS.Name, conf.NimbusTLSPort.Name)
	case hasTLS && conf.IsJStorm(cfg):
		return ports, fmt.Errorf("%s is set, but JStorm's clients and workers have no TLS", conf.NimbusTLSPort.Name)
	case hasTLS:
		ports.secure, err = thriftauth.NewTLSServerSecurity(cfg, "nimbus.thrift.tls.server", conf.NimbusTLSClientAuth.Get(cfg))
	}
	if err == nil && !onlyTLS {
		ports.plain, err = thriftauth.NewServerSecurity(cfg, conf.NimbusTransport)
		ports.plain.Impersonation = true
	}
	if err == nil && authorizer.NeedsLogins() && !ports.plain.Identifies() && !ports.secure.Identifies() {
		err = fmt.Errorf("%s would refuse every call, since nobody logs in: set %s or %s", conf.NimbusAuthorizer.Name, conf.ThriftTransport.Name, conf.NimbusTLSPort.Name)
	}
	return ports, err
}

// acceptWorkerTokens lets workers log in with their tokens, whose keys are in the stored state.
func (d *daemon) acceptWorkerTokens(cfg conf.Config) {
	tokens := thriftauth.NewTokenVerifier(cfg, d.State.Credentials, token.Nimbus)
	d.security.plain.Tokens, d.security.secure.Tokens = tokens, tokens
	if d.Policy.Logins && !store.IsPrivate(cfg) {
		d.Log.Warn("callers log in, but anyone who reaches ZooKeeper can read credentials and change the cluster's state", "cure", "set "+conf.ZooKeeperAuthScheme.Name)
	}
}

func (d *daemon) warnIfExposed(listener net.Listener, security thriftauth.ServerSecurity) {
	// An authorizer refuses anonymous callers, so a port without logins is then not exposed.
	if !security.Authenticates() && (security.Identifies() || !d.Auth.NeedsLogins()) {
		auth.WarnIfExposed(d.Log, listener, "run code on the cluster", conf.ThriftTransport.Name+" or "+conf.NimbusTLSOnly.Name)
	}
}

// listen opens a port, or returns nil for the port 0. key is the setting to name in an error.
func listen(cfg conf.Config, port int, key string) (net.Listener, error) {
	if port == 0 {
		return nil, nil
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(conf.BindHost.Get(cfg), strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("%w; is another Nimbus running? If not, check %s and %s", err, key, conf.BindHost.Name)
	}
	return listener, nil
}
