// Package auth decides what a caller may do, as Storm's authorizers do. Its subpackages find out who calls.
package auth

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
)

// Caller is who makes a call or a request. The zero value is anonymous.
type Caller struct {
	// Principal is the one that it acts as. RealPrincipal is set if it has logged in as another.
	Principal, RealPrincipal string
	// CommonName is that of its certificate.
	CommonName string
	// Topology is the id in a worker's token. Principal is then the local name of the owner.
	Topology string
	// ForgeableToken marks a token whose key anyone could read, so that it must open no more than a worker needs.
	ForgeableToken bool
	From           netip.Addr
}

type callerKey struct{}

// WithCaller returns a context of a caller's.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns what [With] has put there.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// HostOf returns the address in host:port, if it is one.
func HostOf(address string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address)
	return parsed.Addr().Unmap()
}

// WarnIfExposed is for a listener that takes anyone's word. risk says what they can do, and cure names a key.
func WarnIfExposed(log *slog.Logger, listener net.Listener, risk, key string) {
	if host := HostOf(listener.Addr().String()); host.IsValid() && !host.IsLoopback() {
		log.Warn("open beyond loopback, with no login: anyone who reaches it can "+risk, "address", listener.Addr(), "cure", "set "+key+", or gale.bind.host")
	}
}
