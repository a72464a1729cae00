package conf

import (
	"cmp"
	"math"
	"strings"
)

// Keys: Authentication and TLS. [Security](security.md) explains how they work together. Of Storm's own classes,
// the package may be left out.
var (
	// ThriftTransport chooses how Thrift clients authenticate: `SimpleTransportPlugin` (not at all),
	// `PlainSaslTransportPlugin`, `DigestSaslTransportPlugin` or `KerberosSaslTransportPlugin`. If it is unset, there
	// is no authentication.
	ThriftTransport = classKey("storm.thrift.transport")
	// NimbusTransport overrides storm.thrift.transport for calls to Nimbus.
	NimbusTransport = classKey("nimbus.thrift.transport")
	// SupervisorTransport overrides storm.thrift.transport for calls to supervisors.
	SupervisorTransport = classKey("supervisor.thrift.transport")
	// DRPCTransport overrides storm.thrift.transport for clients' calls to DRPC servers.
	DRPCTransport = classKey("drpc.thrift.transport")
	// DRPCInvocationsTransport overrides storm.thrift.transport for topologies' calls to DRPC servers.
	DRPCInvocationsTransport = classKey("drpc.invocations.thrift.transport")
	// LoginConfig is the path of the JAAS file, which holds the passwords or names the Kerberos keytabs for logins.
	LoginConfig = optionalKey("java.security.auth.login.config", text)
	// Krb5Conf is the path of Kerberos's configuration, in place of `KRB5_CONFIG` or `/etc/krb5.conf`. It may also be a
	// `-D` option in the daemon's childopts.
	Krb5Conf = optionalKey("java.security.krb5.conf", text)
	// DoAsUser is the user that a client asks to impersonate. The server's nimbus.impersonation.authorizer must allow
	// it.
	DoAsUser = optionalKey("storm.doAsUser", text)
	// WorkerTokenHours is the lifetime, in hours, of the tokens with which workers log in. Nimbus renews a token when
	// half of that has passed.
	WorkerTokenHours = hours(key("storm.worker.token.life.time.hours", 24, between(1, 1<<20)))
	// NimbusTLSPort is an additional port on which Nimbus serves TLS. If it is unset or 0, Nimbus has no TLS port.
	NimbusTLSPort = optionalKey("nimbus.thrift.tls.port", between(0, math.MaxUint16))
	// NimbusTLSOnly closes Nimbus's plain Thrift port, so that only nimbus.thrift.tls.port is open.
	NimbusTLSOnly = optionalKey("nimbus.thrift.tls.server.only", boolean)
	// NimbusTLSClientAuth requires clients of Nimbus's TLS port to present a certificate.
	NimbusTLSClientAuth = key("nimbus.thrift.tls.client.auth.required", true, boolean)
	// NimbusUseTLS makes clients and other daemons connect to Nimbus's TLS port.
	NimbusUseTLS = optionalKey("nimbus.thrift.client.use.tls", boolean)
	// SupervisorUseTLS makes a supervisor's Thrift port use TLS.
	SupervisorUseTLS = optionalKey("supervisor.thrift.client.use.tls", boolean)
	// SupervisorTLSClientAuth requires clients of a supervisor's TLS port to present a certificate.
	SupervisorTLSClientAuth = optionalKey("supervisor.thrift.tls.client.auth.required", boolean)
	// TLSVerifyHost makes clients check that the certificate of a Nimbus or a log viewer names the host that they
	// connect to.
	TLSVerifyHost = key("gale.tls.verify.host", true, boolean)
)

// Keys: Authorization. [Security](security.md) says who may do what. A list of users may hold principals or local
// names.
var (
	// NimbusAuthorizer chooses the authorizer for calls to Nimbus and requests to the UI: `SimpleACLAuthorizer`,
	// `SimpleWhitelistAuthorizer`, `DenyAuthorizer`, `NoopAuthorizer`, or [a class of your
	// own](plugins.md#authorizers). If it is unset, everyone may do anything.
	NimbusAuthorizer = classKey("nimbus.authorizer")
	// SupervisorAuthorizer chooses the authorizer for calls to a supervisor: `SupervisorSimpleACLAuthorizer`, or one of
	// Storm's classes for nimbus.authorizer.
	SupervisorAuthorizer = classKey("supervisor.authorizer")
	// DRPCAuthorizer chooses the authorizer for DRPC: `DRPCSimpleACLAuthorizer`, `SimpleWhitelistAuthorizer`,
	// `DenyAuthorizer` or `NoopAuthorizer`.
	DRPCAuthorizer = classKey("drpc.authorizer")
	// DRPCACLFile is the file in which `DRPCSimpleACLAuthorizer` finds who may call and who may serve each function. A
	// relative path is resolved against the directory of `storm.yaml`.
	DRPCACLFile = key("drpc.authorizer.acl.filename", "drpc-auth-acl.yaml", text)
	// DRPCACLStrict refuses calls of the functions that the DRPC ACL file does not list. Otherwise those are open to
	// everyone.
	DRPCACLStrict = optionalKey("drpc.authorizer.acl.strict", boolean)
	// ImpersonationAuthorizer chooses the authorizer that decides who may impersonate another user, normally
	// `ImpersonationAuthorizer`. If it is unset, nobody may.
	ImpersonationAuthorizer = classKey("nimbus.impersonation.authorizer")
	// ImpersonationACL maps each user who may impersonate others to the "hosts" from which it may do so, and the
	// "groups" whose members it may impersonate. A `*` in either list allows all.
	ImpersonationACL = asWritten(optionalKey("nimbus.impersonation.acl", mapOf(mapOf(listOf(text)))))
	// Whitelist lists the principals that `SimpleWhitelistAuthorizer` allows to do anything.
	Whitelist = optionalKey("storm.auth.simple-white-list.users", listOf(text))
	// NimbusAdmins lists the administrators, who may do anything.
	NimbusAdmins = optionalKey("nimbus.admins", listOf(text))
	// NimbusAdminsGroups lists the groups whose members are administrators.
	NimbusAdminsGroups = optionalKey("nimbus.admins.groups", listOf(text))
	// NimbusUsers lists the users who may view the cluster and submit topologies. If it and nimbus.groups are both
	// empty, everyone who has logged in may.
	NimbusUsers = optionalKey("nimbus.users", listOf(text))
	// NimbusGroups lists the groups whose members may view the cluster and submit topologies.
	NimbusGroups = optionalKey("nimbus.groups", listOf(text))
	// SupervisorUsers lists the users that supervisors log in as. They may fetch any assignment and blob, but may not
	// submit topologies.
	SupervisorUsers = optionalKey("nimbus.supervisor.users", listOf(text))
	// NimbusDaemonUsers lists the users that Nimbuses log in as, to copy blobs from each other. If it is unset,
	// nimbus.supervisor.users applies.
	NimbusDaemonUsers = optionalKey("nimbus.daemon.users", listOf(text))
	// TopologyUsers lists the users who have the same rights on a topology as its owner.
	TopologyUsers = optionalKey("topology.users", listOf(text))
	// TopologyGroups lists the groups whose members have the same rights on a topology as its owner.
	TopologyGroups = optionalKey("topology.groups", listOf(text))
	// TopologyReadOnlyUsers lists the users who may view a topology's metrics, errors, structure and masked
	// configuration, but not change it.
	TopologyReadOnlyUsers = optionalKey("topology.readonly.users", listOf(text))
	// TopologyReadOnlyGroups lists the groups whose members have the rights of topology.readonly.users.
	TopologyReadOnlyGroups = optionalKey("topology.readonly.groups", listOf(text))
	// LogsUsers lists the users who may read a topology's logs, and see it in the history of topologies. If it is set
	// in a host's `storm.yaml`, they may read all logs on that host.
	LogsUsers = optionalKey("logs.users", listOf(text))
	// LogsGroups lists the groups whose members have the rights of logs.users.
	LogsGroups = optionalKey("logs.groups", listOf(text))
	// BlobACLValidation makes Nimbus enforce the ACLs of blobs. Otherwise every user may read and change every blob
	// that users have uploaded.
	BlobACLValidation = optionalKey("storm.blobstore.acl.validation.enabled", boolean)
	// PrincipalToLocal chooses how a principal becomes a local user name: `DefaultPrincipalToLocal` (unchanged),
	// `KerberosPrincipalToLocal`, `X509CertPrincipalToLocal` or `X509CertOrKerberosPrincipalToLocal`.
	PrincipalToLocal = classKey("storm.principal.tolocal")
	// CertificateToLocal is the regular expression that the X509 classes of storm.principal.tolocal apply to a
	// certificate's common name. The first capture group that matches is the local name.
	CertificateToLocal = optionalKey("x509.cert.principal.to.local.regex", text)
	// GroupMapping chooses how a user's groups are found: `ShellBasedGroupsMapping`, the default, asks the operating
	// system, and `FixedGroupsMapping` reads storm.group.mapping.service.params.
	GroupMapping = classKey("storm.group.mapping.service")
	// GroupMappingParams holds the groups for `FixedGroupsMapping`. Its entry "storm.fixed.group.mapping" maps each
	// user to a list of groups.
	GroupMappingParams = optionalKey("storm.group.mapping.service.params", mapOf(anything))
	// GroupCacheSecs is how long a daemon caches the groups that the operating system reports.
	GroupCacheSecs = seconds(key("storm.group.mapping.service.cache.duration.secs", 120, atLeast(0)))
)

// Keys: ZooKeeper security.
var (
	// ZooKeeperAuthScheme is `digest` to make the daemons log in to ZooKeeper with storm.zookeeper.auth.payload, or
	// `sasl` to require a login by SASL. Other clients then cannot read or change their nodes.
	ZooKeeperAuthScheme = optionalKey("storm.zookeeper.auth.scheme", text)
	// ZooKeeperSASL turns the SASL login to ZooKeeper on or off. If it is unset, the JAAS file decides. Like the other
	// keys that begin with `zookeeper.`, it may also be a `-D` option in the daemon's childopts.
	ZooKeeperSASL = optionalKey("zookeeper.sasl.client", boolean)
	// ZooKeeperLoginSection is the JAAS section for the login to ZooKeeper. If it is unset, it is `Client`.
	ZooKeeperLoginSection = optionalKey("zookeeper.sasl.clientconfig", text)
	// ZooKeeperService is the first part of the ZooKeeper servers' Kerberos principals. If it is unset, it is
	// `zookeeper`.
	ZooKeeperService = optionalKey("zookeeper.sasl.client.username", text)
	// ZooKeeperCanonicalize is false if a ZooKeeper server's principal has its name from storm.zookeeper.servers, and
	// not the name that DNS gives its address.
	ZooKeeperCanonicalize = optionalKey("zookeeper.sasl.client.canonicalize.hostname", boolean)
	// ZooKeeperPrincipal is the whole Kerberos principal of the ZooKeeper servers, if they all have the same one.
	ZooKeeperPrincipal = optionalKey("zookeeper.server.principal", text)
	// ZooKeeperRealm is the Kerberos realm of the ZooKeeper servers. If it is unset, krb5.conf decides.
	ZooKeeperRealm = optionalKey("zookeeper.server.realm", text)
	// ZooKeeperKinit is the program that renews the ticket cache of the login to ZooKeeper. If it is unset, it is `kinit`.
	ZooKeeperKinit = optionalKey("zookeeper.kinit", text)
	// ZooKeeperAuthPayload is the `USER:PASSWORD` with which the daemons log in to ZooKeeper. Keep it in
	// `storm-cluster-auth.yaml`, which only the daemons may read.
	ZooKeeperAuthPayload = optionalKey("storm.zookeeper.auth.payload", text)
	// ZooKeeperSuperACL is the identity, as `SCHEME:ID`, that gets every right on every node. If it is unset, it is the
	// digest of storm.zookeeper.auth.payload, or the user of a login by DIGEST-MD5. A login by Kerberos needs it.
	ZooKeeperSuperACL = optionalKey("storm.zookeeper.superACL", text)
	// ZooKeeperDRPCACL is the identity, as `SCHEME:ID`, of Storm's DRPC servers if they log in as another user than the
	// other daemons. It may read the keys that sign the workers' tokens for DRPC.
	ZooKeeperDRPCACL = optionalKey("storm.zookeeper.drpcACL", text)
	// ZooKeeperTopologyPayload is the `USER:PASSWORD` with which a topology's stock workers log in to ZooKeeper. If it
	// is unset, Nimbus generates one.
	ZooKeeperTopologyPayload = optionalKey("storm.zookeeper.topology.auth.payload", text)
	// ZooKeeperCheckACLs makes a Nimbus check the ACLs of the cluster's nodes when it becomes the leader.
	ZooKeeperCheckACLs = key("storm.nimbus.zookeeper.acls.check", true, boolean)
	// ZooKeeperFixACLs makes the check of storm.nimbus.zookeeper.acls.check correct the wrong ACLs. Otherwise it only
	// logs them.
	ZooKeeperFixACLs = key("storm.nimbus.zookeeper.acls.fixup", true, boolean)
	// ZooKeeperTLS makes gale connect to storm.zookeeper.port with TLS.
	ZooKeeperTLS = optionalKey("storm.zookeeper.ssl.enable", boolean)
	// ZooKeeperVerifyHost makes gale check that a ZooKeeper server's certificate names its host.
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
