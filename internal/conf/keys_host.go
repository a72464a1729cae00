package conf

import (
	"net/netip"
	"os"
)

// Keys that say where a daemon is and where it keeps its state.
var (
	// StormLocalDir is the directory of a daemon's files.
	StormLocalDir = key("storm.local.dir", "storm-local", text)
	// StormLocalHostname is the name under which others reach this host. See [HostName].
	StormLocalHostname = optionalKey("storm.local.hostname", text)
	// BindHost is the address that daemons and workers listen on. Unset, they listen on all.
	BindHost = optionalKey("gale.bind.host", text)

	// NimbusSeeds are the hosts on which to look for Nimbus.
	NimbusSeeds = key("nimbus.seeds", []string{"localhost"}, listOf(text))
	// nimbusHost had the place of NimbusSeeds before Storm 1.0.
	nimbusHost = optionalKey("nimbus.host", text)
	// NimbusThriftPort is the port of Nimbus.
	NimbusThriftPort = key("nimbus.thrift.port", 6627, port)

	// EmbeddedStore names a file that takes the place of ZooKeeper, for daemons in one process.
	EmbeddedStore = optionalKey("gale.store.file", text)
	// ZooKeeperServers are the hosts of the ZooKeeper ensemble.
	ZooKeeperServers = key("storm.zookeeper.servers", []string{"localhost"}, listOf(text))
	// ZooKeeperPort is their port.
	ZooKeeperPort = key("storm.zookeeper.port", 2181, port)
	// ZooKeeperRoot is the node under which the cluster's state lies.
	ZooKeeperRoot = key("storm.zookeeper.root", "/storm", text)
	// ZooKeeperSessionTimeout is the silence, in milliseconds, after which a daemon counts as gone.
	ZooKeeperSessionTimeout = key("storm.zookeeper.session.timeout", 20000, atLeast(1))
	// ZooKeeperConnectionTimeout is how long, in milliseconds, a call waits for ZooKeeper.
	ZooKeeperConnectionTimeout = key("storm.zookeeper.connection.timeout", 15000, atLeast(1))
)

// HostName returns the name under which others reach this host: storm.local.hostname, or else the single address that
// it listens on, or else the operating system's host name.
func HostName(c Config) (string, error) {
	if name := StormLocalHostname.Get(c); name != "" {
		return name, nil
	}
	if bound := BindHost.Get(c); bound != "" {
		if ip, err := netip.ParseAddr(bound); err != nil || !ip.IsUnspecified() {
			return bound, nil
		}
	}
	return os.Hostname()
}
