package conf

import (
	"net/netip"
	"os"
)

// Keys: Hosts, addresses and ZooKeeper.
var (
	// StormLocalDir is the directory in which a daemon keeps its files. A relative path is resolved against the install
	// directory.
	StormLocalDir = key("storm.local.dir", "storm-local", text)
	// StormLocalHostname is the name or address under which other hosts reach this one. If it is unset, gale uses the
	// address in gale.bind.host, or else the system's host name. See [HostName].
	StormLocalHostname = optionalKey("storm.local.hostname", text)
	// BindHost is the address that daemons and workers listen on. If it is unset, they listen on all addresses.
	BindHost = optionalKey("gale.bind.host", text)

	// NimbusSeeds lists the hosts on which clients and other daemons look for Nimbus.
	NimbusSeeds = key("nimbus.seeds", []string{"localhost"}, listOf(text))
	// nimbusHost is the name that nimbus.seeds had before Storm 1.0, for a single host. It is used only if nimbus.seeds
	// is not set beside it.
	nimbusHost = optionalKey("nimbus.host", text)
	// NimbusThriftPort is the Thrift port of Nimbus.
	NimbusThriftPort = key("nimbus.thrift.port", 6627, port)

	// EmbeddedStore is a file that holds the cluster's state in place of ZooKeeper. It works only for daemons that run
	// in one process, as in `gale dev`.
	EmbeddedStore = optionalKey("gale.store.file", text)
	// ZooKeeperServers lists the hosts of the ZooKeeper ensemble.
	ZooKeeperServers = key("storm.zookeeper.servers", []string{"localhost"}, listOf(text))
	// ZooKeeperPort is the client port of the ZooKeeper servers.
	ZooKeeperPort = key("storm.zookeeper.port", 2181, port)
	// ZooKeeperRoot is the ZooKeeper node under which the cluster's state is stored. Clusters that share an ensemble
	// need different roots.
	ZooKeeperRoot = key("storm.zookeeper.root", "/storm", text)
	// ZooKeeperSessionTimeout is the ZooKeeper session time-out, in milliseconds. A daemon that is silent for this long
	// counts as gone, and a leading Nimbus loses its leadership.
	ZooKeeperSessionTimeout = key("storm.zookeeper.session.timeout", 20000, atLeast(1))
	// ZooKeeperConnectionTimeout is how long a call waits for a connection to ZooKeeper, in milliseconds.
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
