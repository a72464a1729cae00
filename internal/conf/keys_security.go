package conf

import (
	"cmp"
	"math"
	"strings"
)

// Keys of authentication. [Security](security.md) explains them. A class may be of any package.
var (
	// ThriftTransport is the class of the plug-in by which Thrift clients log in.
	ThriftTransport = classKey("storm.thrift.transport")
	// NimbusTransport takes its place for Nimbus.
	NimbusTransport = classKey("nimbus.thrift.transport")
	// SupervisorTransport takes its place for supervisors.
	SupervisorTransport = classKey("supervisor.thrift.transport")
	// DRPCTransport takes its place for the clients of DRPC.
	DRPCTransport = classKey("drpc.thrift.transport")
	// DRPCInvocationsTransport takes its place for the topologies that serve DRPC.
	DRPCInvocationsTransport = classKey("drpc.invocations.thrift.transport")
	// LoginConfig is the JAAS file.
	LoginConfig = optionalKey("java.security.auth.login.config", text)
	// DoAsUser is the user whom a client asks to act as.
	DoAsUser = optionalKey("storm.doAsUser", text)
	// WorkerTokenHours is the life of the tokens by which workers log in. They are renewed at half of it.
	WorkerTokenHours = hours(key("storm.worker.token.life.time.hours", 24, between(1, 1<<20)))
	// NimbusTLSPort is the port on which Nimbus speaks TLS. Unset or 0, there is none.
	NimbusTLSPort = optionalKey("nimbus.thrift.tls.port", between(0, math.MaxUint16))
	// NimbusTLSOnly closes its other port.
	NimbusTLSOnly = optionalKey("nimbus.thrift.tls.server.only", boolean)
	// NimbusTLSClientAuth says that its clients need a certificate.
	NimbusTLSClientAuth = key("nimbus.thrift.tls.client.auth.required", true, boolean)
	// NimbusUseTLS sends clients and other daemons to that port.
	NimbusUseTLS = optionalKey("nimbus.thrift.client.use.tls", boolean)
	// SupervisorUseTLS makes a supervisor's port speak TLS.
	SupervisorUseTLS = optionalKey("supervisor.thrift.client.use.tls", boolean)
	// SupervisorTLSClientAuth says that its clients need a certificate.
	SupervisorTLSClientAuth = optionalKey("supervisor.thrift.tls.client.auth.required", boolean)
	// TLSVerifyHost says that the certificate of a Nimbus or a log viewer must name its host.
	TLSVerifyHost = key("gale.tls.verify.host", true, boolean)
)

// Keys of authorization. A list of users may have principals or local names.
var (
	// NimbusAuthorizer is the class that decides on calls of Nimbus and requests to the UI.
	NimbusAuthorizer = classKey("nimbus.authorizer")
	// SupervisorAuthorizer is the class that decides on calls of a supervisor.
	SupervisorAuthorizer = classKey("supervisor.authorizer")
	// DRPCAuthorizer is the class that decides on calls of DRPC.
	DRPCAuthorizer = classKey("drpc.authorizer")
	// DRPCACLFile is the file of DRPCSimpleACLAuthorizer, beside storm.yaml unless its path is absolute.
	DRPCACLFile = key("drpc.authorizer.acl.filename", "drpc-auth-acl.yaml", text)
	// DRPCACLStrict refuses the functions that the file does not list.
	DRPCACLStrict = optionalKey("drpc.authorizer.acl.strict", boolean)
	// ImpersonationAuthorizer is the class that decides who may act as another. Unset, nobody may.
	ImpersonationAuthorizer = classKey("nimbus.impersonation.authorizer")
	// ImpersonationACL gives, by user, the "hosts" from which it may act as the members of "groups".
	ImpersonationACL = asWritten(optionalKey("nimbus.impersonation.acl", mapOf(mapOf(listOf(text)))))
	// Whitelist holds the principals whom SimpleWhitelistAuthorizer admits.
	Whitelist = optionalKey("storm.auth.simple-white-list.users", listOf(text))
	// NimbusAdmins are the users who may do anything.
	NimbusAdmins = optionalKey("nimbus.admins", listOf(text))
	// NimbusAdminsGroups are the groups whose members may do anything.
	NimbusAdminsGroups = optionalKey("nimbus.admins.groups", listOf(text))
	// NimbusUsers are the users who may see the cluster and submit. Without it and NimbusGroups, all who log in may.
	NimbusUsers = optionalKey("nimbus.users", listOf(text))
	// NimbusGroups are the groups whose members may see the cluster and submit.
	NimbusGroups = optionalKey("nimbus.groups", listOf(text))
	// SupervisorUsers are the users that supervisors log in as.
	SupervisorUsers = optionalKey("nimbus.supervisor.users", listOf(text))
	// NimbusDaemonUsers are the users that Nimbuses log in as. Unset, it is SupervisorUsers.
	NimbusDaemonUsers = optionalKey("nimbus.daemon.users", listOf(text))
	// TopologyUsers may do with a topology what its owner may.
	TopologyUsers = optionalKey("topology.users", listOf(text))
	// TopologyGroups are the groups whose members may do so.
	TopologyGroups = optionalKey("topology.groups", listOf(text))
	// TopologyReadOnlyUsers may look at a topology.
	TopologyReadOnlyUsers = optionalKey("topology.readonly.users", listOf(text))
	// TopologyReadOnlyGroups are the groups whose members may look at a topology.
	TopologyReadOnlyGroups = optionalKey("topology.readonly.groups", listOf(text))
	// LogsUsers may read a topology's logs, and see it in the history. In a host's storm.yaml, they may read all logs there.
	LogsUsers = optionalKey("logs.users", listOf(text))
	// LogsGroups are the groups whose members may do so.
	LogsGroups = optionalKey("logs.groups", listOf(text))
	// BlobACLValidation makes the ACLs of blobs count.
	BlobACLValidation = optionalKey("storm.blobstore.acl.validation.enabled", boolean)
	// PrincipalToLocal is the class that turns a principal into a local name.
	PrincipalToLocal = classKey("storm.principal.tolocal")
	// CertificateToLocal is the pattern whose first group takes that name from a certificate's common name.
	CertificateToLocal = optionalKey("x509.cert.principal.to.local.regex", text)
	// GroupMapping is the class that finds a user's groups.
	GroupMapping = classKey("storm.group.mapping.service")
	// GroupMappingParams holds, for FixedGroupsMapping, each user's groups under "storm.fixed.group.mapping".
	GroupMappingParams = optionalKey("storm.group.mapping.service.params", mapOf(anything))
	// GroupCacheSecs is how long the groups that the system names are remembered.
	GroupCacheSecs = seconds(key("storm.group.mapping.service.cache.duration.secs", 120, atLeast(0)))
)

// Keys that protect ZooKeeper's nodes.
var (
	// ZooKeeperAuthScheme is digest if the daemons log in, and close their nodes to others.
	ZooKeeperAuthScheme = optionalKey("storm.zookeeper.auth.scheme", text)
	// ZooKeeperAuthPayload is their USER:PASSWORD. Keep it in storm-cluster-auth.yaml.
	ZooKeeperAuthPayload = optionalKey("storm.zookeeper.auth.payload", text)
	// ZooKeeperSuperACL is SCHEME:ID, which gets every right on every node. Unset, it is the digest of the payload.
	ZooKeeperSuperACL = optionalKey("storm.zookeeper.superACL", text)
	// ZooKeeperDRPCACL is SCHEME:ID of Storm's DRPC servers, if they log in otherwise. They may read the keys of their tokens.
	ZooKeeperDRPCACL = optionalKey("storm.zookeeper.drpcACL", text)
	// ZooKeeperTopologyPayload is the USER:PASSWORD of a topology's stock workers. Unset, Nimbus makes one.
	ZooKeeperTopologyPayload = optionalKey("storm.zookeeper.topology.auth.payload", text)
	// ZooKeeperCheckACLs has each new leader look for nodes whose ACL is wrong.
	ZooKeeperCheckACLs = key("storm.nimbus.zookeeper.acls.check", true, boolean)
	// ZooKeeperFixACLs has it correct them, and not only log them.
	ZooKeeperFixACLs = key("storm.nimbus.zookeeper.acls.fixup", true, boolean)
	// ZooKeeperTLS says that storm.zookeeper.port speaks TLS.
	ZooKeeperTLS = optionalKey("storm.zookeeper.ssl.enable", boolean)
	// ZooKeeperVerifyHost says that a server's certificate must name its host.
	ZooKeeperVerifyHost = optionalKey("storm.zookeeper.ssl.hostnameVerification", boolean)
)

// The classes of [ThriftTransport].
const (
	SimpleTransport   = "SimpleTransportPlugin"
	PlainTransport    = "PlainSaslTransportPlugin"
	DigestTransport   = "DigestSaslTransportPlugin"
	KerberosTransport = "KerberosSaslTransportPlugin"
)

// TransportOf returns the transport class of a service. own is the service's own key, which overrides
// storm.thrift.transport.
func TransportOf(c Config, own Key[string]) string {
	return cmp.Or(own.Get(c), ThriftTransport.Get(c), SimpleTransport)
}

// classKey declares a key that names a Java class. Get returns the class without its package. No value is invalid,
// because an invalid value would count as unset and so turn security off.
func classKey(name string) Key[string] {
	return asWritten(optionalKey(name, func(v any) (string, error) { return className(v), nil }))
}

// storeFamilies lists the prefixes of the keys that name a key store and a trust store, each with the further suffixes
// that it takes.
var storeFamilies = []struct{ prefix, more string }{
	{"nimbus.thrift.tls.server", ""},
	{"nimbus.thrift.tls.client", "key.path cert.path"},
	{"supervisor.thrift.tls.server", ""},
	{"storm.zookeeper.ssl", ""},
	{"ui.https", "key.password"},
	{"logviewer.https", "key.password"},
	{"drpc.https", "key.password"},
}

const storeSuffixes = "keystore.path keystore.password truststore.path truststore.password"

func storeKeys() (names []string) {
	for _, family := range storeFamilies {
		for suffix := range strings.FieldsSeq(storeSuffixes + " " + family.more) {
			names = append(names, family.prefix+"."+suffix)
		}
	}
	return names
}
