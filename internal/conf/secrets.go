package conf

import (
	"maps"
	"slices"
	"strings"
)

// ForWorkers returns a daemon's configuration without the daemons' secrets, and without the values that a stock worker
// would refuse.
func ForWorkers(c Config) Config {
	c = shareable(c)
	maps.DeleteFunc(c, isGaleOnlyValue)
	return c
}

// ForTopologies returns the part of a daemon's configuration that a topology inherits. It leaves out this host's login
// settings, since other hosts have their own.
func ForTopologies(c Config) Config {
	return without(shareable(c), `*.thrift.tls.client.*.path *.thrift.tls.client.*.password storm.zookeeper.ssl.* storm.zookeeper.topology.auth.*
		java.security.auth.login.config java.security.krb5.conf zookeeper.kinit storm.doAsUser`)
}

func shareable(c Config) Config {
	c = without(c, `storm.zookeeper.auth.* *.tls.server.*store.* *.https.* *.filter.params gale.alerts.webhook `+daemonKey)
	maps.DeleteFunc(c, func(name string, v any) bool {
		return isDaemonPlugin(name, v) || v == nil && stockTypes()[name] != nil
	})
	return c
}

func without(c Config, patterns string) Config {
	c, list := maps.Clone(c), strings.Fields(patterns)
	maps.DeleteFunc(c, func(key string, _ any) bool {
		return slices.ContainsFunc(list, func(pattern string) bool { return matches(pattern, key) })
	})
	return c
}
