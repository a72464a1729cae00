package conf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	transports  = []string{SimpleTransport, PlainTransport, DigestTransport, KerberosTransport}
	authorizers = []string{"NoopAuthorizer", "DenyAuthorizer", "SimpleWhitelistAuthorizer"}
)

// securityKeys lists the keys that can ask for security that gale lacks. asks reports whether a value does.
var securityKeys = []struct {
	key, what string
	asks      func(any) bool
}{
	{"storm.thrift.transport", "a kind of authentication", classOtherThan(transports...)},
	{"nimbus.thrift.transport", "a kind of authentication", classOtherThan(transports...)},
	{"supervisor.thrift.transport", "a kind of authentication", classOtherThan(append(transports, "TlsTransportPlugin")...)},
	{"nimbus.thrift.tls.transport", "a kind of authentication", classOtherThan("TlsTransportPlugin")},
	{"storm.zookeeper.auth.scheme", "a kind of authentication", classOtherThan("digest", "sasl")},
	{"supervisor.authorizer", "a kind of authorization", classOtherThan(append(authorizers, "SimpleACLAuthorizer", "SupervisorSimpleACLAuthorizer")...)},
	{"drpc.authorizer", "a kind of authorization", classOtherThan(append(authorizers, "DRPCSimpleACLAuthorizer")...)},
	{"ui.http.creds.plugin", "a mapping of names", classOtherThan("DefaultHttpCredentialsPlugin")},
	{"drpc.http.creds.plugin", "a mapping of names", classOtherThan("DefaultHttpCredentialsPlugin")},
	{"storm.principal.tolocal", "a mapping of names", classOtherThan("DefaultPrincipalToLocal", "KerberosPrincipalToLocal",
		"X509CertPrincipalToLocal", "X509CertOrKerberosPrincipalToLocal")},
	{"storm.group.mapping.service", "a mapping of groups", classOtherThan("ShellBasedGroupsMapping", "FixedGroupsMapping")},
	{"storm.resource.isolation.plugin", "containers", func(v any) bool {
		return enabled(v) && !strings.Contains(className(v), "Cgroup") && className(v) != "DefaultResourceIsolationManager"
	}},
}

// CheckSecurity refuses a configuration that asks for authentication, authorization or isolation that gale lacks. A
// daemon must not silently run without them.
func CheckSecurity(c Config) error {
	var errs []error
	for _, p := range securityKeys {
		if p.asks(c[p.key]) {
			errs = append(errs, fmt.Errorf("%s asks for %s, which gale lacks; remove the key to run without it", p.key, p.what))
		}
	}
	return errors.Join(errs...)
}

func enabled(v any) bool {
	if b, err := boolean(v); err == nil {
		return b
	}
	return v != nil && v != "" && fmt.Sprint(v) != "0"
}

func classOtherThan(known ...string) func(any) bool {
	return func(v any) bool { return enabled(v) && !slices.Contains(known, className(v)) }
}

// className returns a class without its package, which differs between Storm's releases.
func className(v any) string {
	s := strings.TrimSpace(fmt.Sprint(v))
	return s[strings.LastIndex(s, ".")+1:]
}
