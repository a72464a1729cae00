// Package auth authorizes calls, as Storm's authorizers do: SimpleACLAuthorizer and its simpler kin, impersonation,
// principal-to-local name rules and group mapping. Start at [Authorizer.Permit]; methods.go gives each Thrift method
// its [Permission].
//
// The subpackages authenticate: thriftauth sets up Thrift servers and clients, httpauth does the same for HTTP, and
// both put a [Caller] into the context. The others hold the mechanisms (sasl, kerberos, token) and read their files
// (jaas, keystore).
package auth

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
)

// Caller identifies who makes a Thrift call or an HTTP request. The zero value is anonymous.
type Caller struct {
	// Principal is the name that the caller acts under. RealPrincipal is set only for impersonation, and is the name
	// that the caller logged in with.
	Principal, RealPrincipal string
	// CommonName is the CN of the caller's certificate, if it showed one.
	CommonName string
	// Topology is set for a worker, to the topology id in its token. Principal is then the local name of the topology's
	// owner.
	Topology string
	// ForgeableToken says that the worker's token was signed with a key that anyone can read in ZooKeeper. Such a
	// caller gets only what a worker needs, and not the rights of the owner.
	ForgeableToken bool
	From           netip.Addr
}

type callerKey struct{}

// WithCaller returns a context that carries the caller.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns the caller that [WithCaller] put into ctx, or an anonymous one.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// HostOf returns the IP address in host:port, or the zero address if the host is not one.
func HostOf(address string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address)
	return parsed.Addr().Unmap()
}

// WarnIfExposed logs a warning if a listener without authentication is reachable from other hosts. risk says what a
// stranger can do there, and key names the setting that turns authentication on.
func WarnIfExposed(log *slog.Logger, listener net.Listener, risk, key string) {
	if host := HostOf(listener.Addr().String()); host.IsValid() && !host.IsLoopback() {
		log.Warn("open beyond loopback, with no login: anyone who reaches it can "+risk, "address", listener.Addr(), "cure", "set "+key+", or gale.bind.host")
	}
}
