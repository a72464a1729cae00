package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// Permission is the standing that a call takes. An administrator has every one.
type Permission int

// The needs. From Read on, they concern a topology.
const (
	Administer Permission = iota
	// Replicate is for Nimbuses.
	Replicate
	// Supervise is for supervisors.
	Supervise
	// ViewCluster is for users and daemons, and Locate for workers too.
	ViewCluster
	Connect
	// Submit is for users.
	Submit
	// ViewTopology is for the topology's users and read-only users.
	ViewTopology
	// ControlTopology is for its users, and Work for its workers too.
	ControlTopology
	RunTopology
)

// TopologyRef picks a topology, by its id or else by its name.
type TopologyRef struct{ ID, Name string }

// TopologyACL is what says who may use one.
type TopologyACL struct {
	Owner string
	Conf  conf.Config
}

// TopologyFinder returns a topology, or says that there is none.
type TopologyFinder func(context.Context, TopologyRef) (TopologyACL, error)

// The classes of authorizers.
const (
	noop      = "NoopAuthorizer"
	deny      = "DenyAuthorizer"
	whitelist = "SimpleWhitelistAuthorizer"
	drpcACL   = "DRPCSimpleACLAuthorizer"
)

// Authorizer is that of one daemon. The zero value permits all but impersonation.
type Authorizer struct {
	cfg conf.Config
	// class is empty for one that permits all.
	class     string
	toLocal   toLocal
	groups    groupsOf
	functions *functionACL
}

// New returns the authorizer whose class is under key.
func New(cfg conf.Config, key conf.Key[string]) (a Authorizer, err error) {
	a.cfg, a.class = cfg, strings.TrimPrefix(key.Get(cfg), noop)
	for _, k := range []conf.Key[string]{key, conf.ImpersonationAuthorizer} {
		err = errors.Join(err, conf.CheckSecurity(conf.Config{k.Name: cfg[k.Name]}))
	}
	if err == nil {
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

// Restricts reports whether it refuses anyone.
func (a Authorizer) Restricts() bool { return a.class != "" }

// User returns a caller's local name, or "" if it has none.
func (a Authorizer) User(c Caller) string {
	if a.toLocal == nil || c.Topology != "" {
		return c.Principal
	}
	return a.toLocal(c.Principal, c.CommonName)
}

// Groups returns those of a local user.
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

// A worker never has the standing of an administrator or a daemon, whoever owns it.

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

// Request is a call, as an authorizer sees it.
type Request struct {
	Method     string
	Permission Permission
	Ref        TopologyRef
}

// Permit returns a [storm.AuthorizationException] unless the caller in ctx may make a request. It may also return an error of find.
func (a Authorizer) Permit(ctx context.Context, r Request, find TopologyFinder) error {
	c := CallerOf(ctx)
	if a.class == "" && c.RealPrincipal == "" && !c.ForgeableToken {
		return nil
	}
	p := a.identify(ctx, c)
	if err := a.permitImpersonation(ctx, p); err != nil {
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

// permitInCluster also returns the key that lists those who may.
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
		// A host's key must not run code on the other hosts.
		return isUser && !a.isSupervisor(p), conf.NimbusUsers.Name
	}
	return false, conf.NimbusAdmins.Name
}

func (a Authorizer) permitImpersonation(ctx context.Context, p identity) error {
	class := conf.ImpersonationAuthorizer.Get(a.cfg)
	if p.RealPrincipal == "" || class == noop {
		return nil
	}
	actor, acl := Caller{Principal: p.RealPrincipal}, conf.ImpersonationACL.Get(a.cfg)
	byPrincipal, byUser := acl[p.RealPrincipal], acl[a.User(actor)]
	hosts, groups := slices.Concat(byPrincipal["hosts"], byUser["hosts"]), slices.Concat(byPrincipal["groups"], byUser["groups"])
	if class == "ImpersonationAuthorizer" && (slices.Contains(groups, "*") || p.isListedOrMember(nil, groups)) && hasHost(ctx, hosts, p.From) {
		return nil
	}
	return notAuthorized(actor, "act as %.200q from %s; see %s and %s", p.Principal, p.From, conf.ImpersonationAuthorizer.Name, conf.ImpersonationACL.Name)
}

// hasHost resolves the listed names, since whoever has an address can choose its reverse entry.
func hasHost(ctx context.Context, hosts []string, from netip.Addr) bool {
	return slices.Contains(hosts, "*") || slices.ContainsFunc(hosts, func(host string) bool {
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		return slices.ContainsFunc(addresses, func(address netip.Addr) bool { return address.Unmap() == from })
	})
}

// LogReadersACL returns a topology of which only the readers of its logs are known.
func LogReadersACL(users, groups []string) TopologyACL {
	return TopologyACL{Conf: conf.Config{conf.LogsUsers.Name: users, conf.LogsGroups.Name: groups}}
}

// PermitLogs says whether the caller in ctx may read the logs of a topology. The zero one stands for the daemons' logs.
func (a Authorizer) PermitLogs(ctx context.Context, t TopologyACL) error {
	p := a.identify(ctx, CallerOf(ctx))
	reads := func(cfg conf.Config) bool {
		return p.isListedOrMember(conf.LogsUsers.Get(cfg), conf.LogsGroups.Get(cfg))
	}
	if err := a.permitImpersonation(ctx, p); err != nil || a.isAdmin(p) || reads(a.cfg) || reads(t.Conf) || p.isTopologyUser(t) {
		return err
	}
	return notAuthorized(p.Caller, "read these logs; see %s", conf.LogsUsers.Name)
}
