package conf

import (
	"errors"
	"fmt"
	"strings"
)

// protections are the keys that ask for what gale cannot give.
var protections = []struct {
	key, what string
	asks      func(any) bool
}{
	{"storm.thrift.transport", "authentication", classOtherThan("SimpleTransportPlugin")},
	{"nimbus.thrift.transport", "authentication", classOtherThan("SimpleTransportPlugin")},
	{"supervisor.thrift.transport", "authentication", classOtherThan("SimpleTransportPlugin")},
	{"java.security.auth.login.config", "authentication", enabled},
	{"storm.zookeeper.auth.scheme", "authentication", enabled},
	{"storm.zookeeper.ssl.enable", "TLS", enabled},
	{"nimbus.thrift.tls.port", "TLS", enabled},
	{"nimbus.thrift.tls.server.only", "TLS", enabled},
	{"nimbus.thrift.client.use.tls", "TLS", enabled},
	{"supervisor.thrift.client.use.tls", "TLS", enabled},
	{"nimbus.authorizer", "authorization", classOtherThan("NoopAuthorizer")},
	{"nimbus.impersonation.authorizer", "authorization", classOtherThan("NoopAuthorizer")},
	{"supervisor.authorizer", "authorization", classOtherThan("NoopAuthorizer")},
	{"nimbus.topology.validator", "authorization", classOtherThan("DefaultTopologyValidator")},
	{"storm.blobstore.acl.validation.enabled", "authorization", enabled},
	{"storm.resource.isolation.plugin", "containers", func(v any) bool {
		return enabled(v) && !strings.Contains(className(v), "Cgroup") && className(v) != "DefaultResourceIsolationManager"
	}},
	{"storm.scheduler", "isolation", func(v any) bool {
		return className(v) == "MultitenantScheduler"
	}},
}

// CheckProtection refuses a configuration that asks for authentication,
// authorization or isolation that gale lacks. A daemon must not run without them.
func CheckProtection(c Config) error {
	var errs []error
	for _, p := range protections {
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

func classOtherThan(harmless string) func(any) bool {
	return func(v any) bool { return enabled(v) && className(v) != harmless }
}

// className drops the package, which differs between Storm's lines.
func className(v any) string {
	s := strings.TrimSpace(fmt.Sprint(v))
	return s[strings.LastIndex(s, ".")+1:]
}
