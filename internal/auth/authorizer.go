package auth

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// Permission is what a caller must hold to make a call. An administrator holds every permission.
type Permission int

// The permissions. Those up to Supervise are for daemons, and those from ViewTopology on are granted per topology.
// [Authorizer.Permit] relies on that order.
const (
	Administer Permission = iota
	// Replicate is for Nimbus daemons, which copy blobs among themselves.
	Replicate
	// Supervise is for supervisors, which fetch assignments and report on workers.
	Supervise
	// ViewCluster is for users and daemons. Connect, which covers finding the leader and using its file store, is for
	// workers too.
	ViewCluster
	Connect
	// Submit is for users.
	Submit
	// ViewTopology is for the topology's users and read-only users.
	ViewTopology
	// ControlTopology is for the topology's users. RunTopology, which covers heartbeats and metrics, is for its workers
	// too.
	ControlTopology
	RunTopology
)

// TopologyRef names a topology, by its id or else by its name.
type TopologyRef struct{ ID, Name string }

// TopologyACL holds what decides on access to a topology: its owner, and the configuration that lists its users and
// groups.
type TopologyACL struct {
	Owner string
	Conf  conf.Config
}

// TopologyFinder returns the ACL of a topology, or an error if there is no such topology.
type TopologyFinder func(context.Context, TopologyRef) (TopologyACL, error)

// The authorizer classes that differ from SimpleACLAuthorizer, without their Java package.
const (
	noop      = "NoopAuthorizer"
	deny      = "DenyAuthorizer"
	whitelist = "SimpleWhitelistAuthorizer"
	drpcACL   = "DRPCSimpleACLAuthorizer"
)

// Authorizer decides on the calls to one daemon. The zero value permits everything but impersonation and the abuse of a
// forgeable token.
type Authorizer struct {
	cfg conf.Config
	// class is empty if no authorizer is set, or NoopAuthorizer is.
	class     string
	toLocal   toLocal
	groups    groupsOf
	functions *functionACL
	plugin    Plugin
	// anonymous says that the class is the user's own, and that nobody can log in to Nimbus.
	anonymous bool
}

// New returns the authorizer whose class is the value of key, such as nimbus.authorizer. It fails for a class that gale
// can neither replace nor run as a [Plugin].
func New(cfg conf.Config, key conf.Key[string]) (a Authorizer, err error) {
	a.cfg, a.class = cfg, strings.TrimPrefix(key.Get(cfg), noop)
	if key.Name == conf.NimbusAuthorizer.Name && conf.HasJavaPlugin(cfg, conf.AuthorizerPlugin) {
		a.class = pluginClass
		a.anonymous = conf.TransportOf(cfg, conf.NimbusTransport) == conf.SimpleTransport && conf.NimbusTLSPort.Get(cfg) == 0
	}
	if err = conf.CheckSecurity(conf.Config{key.Name: cfg[key.Name]}); err == nil {
		a.toLocal, err = newToLocal(cfg)
	}
	if err == nil {
		a.groups, err = newGroups(cfg)
	}
	if err == nil && a.class == drpcACL {
		a.functions, err = newFunctionACL(cfg)
	}
	return a, err
}

// Restricts reports whether an authorizer other than NoopAuthorizer is configured.
func (a Authorizer) Restricts() bool { return a.class != "" }

// User returns a caller's local name, by storm.principal.tolocal, or "" if it has none.
func (a Authorizer) User(c Caller) string {
	if a.toLocal == nil || c.Topology != "" {
		return c.Principal
	}
	return a.toLocal(c.Principal, c.CommonName)
}

// Groups returns the groups of a local user, by storm.group.mapping.service.
func (a Authorizer) Groups(ctx context.Context, user string) []string {
	if a.groups == nil || user == "" {
		return nil
	}
	return a.groups(ctx, user)
}

func (a Authorizer) identify(ctx context.Context, c Caller) identity {
	user := a.User(c)
	return identity{c, user, sync.OnceValue(func() []string { return a.Groups(ctx, user) })}
}

// A worker never counts as an administrator or a daemon, even if its topology's owner is one.

func (a Authorizer) isAdmin(p identity) bool {
	return p.Topology == "" && p.isListedOrMember(conf.NimbusAdmins.Get(a.cfg), conf.NimbusAdminsGroups.Get(a.cfg))
}

func (a Authorizer) isSupervisor(p identity) bool {
	return p.Topology == "" && p.isListed(conf.SupervisorUsers.Get(a.cfg))
}

func (a Authorizer) isNimbus(p identity) bool {
	if users, set := conf.NimbusDaemonUsers.Lookup(a.cfg); set {
		return p.Topology == "" && p.isListed(users)
	}
	return a.isSupervisor(p)
}

// IsAdmin reports whether a caller is one of the administrators.
func (a Authorizer) IsAdmin(ctx context.Context, c Caller) bool { return a.isAdmin(a.identify(ctx, c)) }

func (p identity) isTopologyUser(t TopologyACL) bool {
	return p.isListedOrMember(append(conf.TopologyUsers.Get(t.Conf), t.Owner), conf.TopologyGroups.Get(t.Conf))
}

func notAuthorized(c Caller, format string, args ...any) error {
	who := fmt.Sprintf("%.200q", c.Principal)
	if c.Principal == "" {
		who = "a caller who has not logged in"
	} else if c.Topology != "" {
		who = fmt.Sprintf("a worker of %.200q", c.Topology)
	}
	return &storm.AuthorizationException{Msg: who + " is not authorized to " + fmt.Sprintf(format, args...)}
}

// Request is a call as an authorizer sees it. [RequestOf] makes one from a Thrift call.
type Request struct {
	Method     string
	Permission Permission
	Ref        TopologyRef
	// NewName is the name that a submit asks for.
	NewName string
}

// Permit returns a [storm.AuthorizationException] unless the caller in ctx may make the request. It calls find only if
// the topology's ACL decides, and then passes its error on.
func (a Authorizer) Permit(ctx context.Context, r Request, find TopologyFinder) error {
	c := CallerOf(ctx)
	if a.class == "" && c.RealPrincipal == "" && !c.ForgeableToken {
		return nil
	}
	p := a.identify(ctx, c)
	if err := a.permitImpersonation(ctx, p, r, find); err != nil {
		return err
	}
	permitted, listed := false, conf.NimbusAuthorizer.Name
	switch {
	case a.class == deny:
	case c.Topology != "" && (r.Permission == Connect || r.Permission == RunTopology && r.Ref.ID == c.Topology):
		permitted = true
	case c.ForgeableToken:
		listed = conf.ZooKeeperAuthScheme.Name
	case a.class == "":
		permitted = true
	case a.class == pluginClass && (a.anonymous || c.Principal != ""):
		return a.permitByPlugin(ctx, p, r, find)
	case a.class == whitelist:
		permitted, listed = a.isWhitelisted(c), conf.Whitelist.Name
	case p.user == "":
		listed = conf.ThriftTransport.Name + " and " + conf.PrincipalToLocal.Name
	case a.isAdmin(p):
		permitted = true
	case r.Permission >= ViewTopology:
		t, err := find(ctx, r.Ref)
		if err != nil {
			return err
		}
		listed = conf.TopologyUsers.Name
		permitted = p.isTopologyUser(t) || r.Permission == ViewTopology && p.isListedOrMember(conf.TopologyReadOnlyUsers.Get(t.Conf), conf.TopologyReadOnlyGroups.Get(t.Conf))
	default:
		permitted, listed = a.permitInCluster(p, r.Permission)
	}
	if permitted {
		return nil
	}
	if topology := cmp.Or(r.Ref.ID, r.Ref.Name); topology != "" {
		return notAuthorized(c, "call %s on %.200q; see %s", r.Method, topology, listed)
	}
	return notAuthorized(c, "call %s; see %s", r.Method, listed)
}

func (a Authorizer) isWhitelisted(c Caller) bool {
	return c.Principal != "" && c.Topology == "" && slices.Contains(conf.Whitelist.Get(a.cfg), c.Principal)
}

// permitInCluster decides on a permission that concerns no single topology. It also returns the key that lists who
// holds it.
func (a Authorizer) permitInCluster(p identity, permission Permission) (bool, string) {
	users, groups := conf.NimbusUsers.Get(a.cfg), conf.NimbusGroups.Get(a.cfg)
	isUser := len(users)+len(groups) == 0 || p.isListedOrMember(users, groups)
	switch permission {
	case Replicate:
		return a.isNimbus(p), conf.NimbusDaemonUsers.Name
	case Supervise:
		return a.isSupervisor(p), conf.SupervisorUsers.Name
	case ViewCluster, Connect:
		return isUser || a.isSupervisor(p) || a.isNimbus(p), conf.NimbusUsers.Name
	case Submit:
		// Whoever steals one host's credentials must not be able to run code on the other hosts.
		return isUser && !a.isSupervisor(p), conf.NimbusUsers.Name
	}
	return false, conf.NimbusAdmins.Name
}

func (a Authorizer) permitImpersonation(ctx context.Context, p identity, r Request, find TopologyFinder) error {
	class := conf.ImpersonationAuthorizer.Get(a.cfg)
	switch {
	case p.RealPrincipal == "":
		return nil
	case conf.HasJavaPlugin(a.cfg, conf.ImpersonationPlugin):
		return a.ask(ctx, conf.ImpersonationPlugin, p.Caller, r, find)
	case class == noop:
		return nil
	}
	actor := Caller{Principal: p.RealPrincipal}
	acl := conf.ImpersonationACL.Get(a.cfg)
	byPrincipal, byUser := acl[p.RealPrincipal], acl[a.User(actor)]
	hosts := slices.Concat(byPrincipal["hosts"], byUser["hosts"])
	groups := slices.Concat(byPrincipal["groups"], byUser["groups"])
	if class == "ImpersonationAuthorizer" && (slices.Contains(groups, "*") || p.isListedOrMember(nil, groups)) && hasHost(ctx, hosts, p.From) {
		return nil
	}
	return notAuthorized(actor, "act as %.200q from %s; see %s and %s", p.Principal, p.From, conf.ImpersonationAuthorizer.Name, conf.ImpersonationACL.Name)
}

// hasHost reports whether from is one of the hosts. It resolves the listed names, because whoever controls an address
// can choose the name that a reverse lookup gives.
func hasHost(ctx context.Context, hosts []string, from netip.Addr) bool {
	return slices.Contains(hosts, "*") || slices.ContainsFunc(hosts, func(host string) bool {
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		return slices.ContainsFunc(addresses, func(address netip.Addr) bool { return address.Unmap() == from })
	})
}

// LogReadersACL returns an ACL that only names the readers of a topology's logs, which is all that is kept of a killed
// topology.
func LogReadersACL(users, groups []string) TopologyACL {
	return TopologyACL{Conf: conf.Config{conf.LogsUsers.Name: users, conf.LogsGroups.Name: groups}}
}

// PermitLogs returns an error unless the caller in ctx may read a topology's logs. The zero ACL stands for the daemons'
// logs.
func (a Authorizer) PermitLogs(ctx context.Context, t TopologyACL) error {
	p := a.identify(ctx, CallerOf(ctx))
	reads := func(cfg conf.Config) bool {
		return p.isListedOrMember(conf.LogsUsers.Get(cfg), conf.LogsGroups.Get(cfg))
	}
	if err := a.permitImpersonation(ctx, p, Request{Method: "the logs", Permission: ViewCluster}, nil); err != nil || a.isAdmin(p) || reads(a.cfg) || reads(t.Conf) || p.isTopologyUser(t) {
		return err
	}
	return notAuthorized(p.Caller, "read these logs; see %s", conf.LogsUsers.Name)
}
