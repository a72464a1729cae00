package auth

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// Unless a test says otherwise, it expects what Storm's class of the same name does.

const (
	authPackage       = "org.apache.storm.security.auth."
	authorizerPackage = authPackage + "authorizer."
	topologyID        = "shop-1-1"
)

// The operations that Storm's SimpleACLAuthorizer knows, in its four sets, under the names of their Thrift methods.
var (
	userMethods = strings.Fields(`submitTopology beginFileUpload getNimbusConf getClusterInfo getTopologySummaries
		getSupervisorPageInfo getOwnerResourceSummaries`)
	supervisorMethods = strings.Fields(`beginFileDownload processWorkerMetrics getSupervisorAssignments sendSupervisorWorkerHeartbeats`)
	readMethods       = strings.Fields(`getTopologyConf getTopology getUserTopology getTopologyInfo getTopologyPageInfo
		getComponentPageInfo getComponentPendingProfileActions getLogConfig`)
	controlMethods = strings.Fields(`killTopology rebalance activate deactivate uploadNewCredentials setLogConfig setWorkerProfiler
		debug sendSupervisorWorkerHeartbeat`)
	allMethods = slices.Concat(userMethods, supervisorMethods, readMethods, controlMethods, []string{"someFutureMethod"})
)

// shop is the ACL of the only topology.
var shop = TopologyACL{Owner: "owner", Conf: conf.Config{
	"topology.users": []string{"user", "partner@OTHER.ORG"}, "topology.groups": []string{"team"},
	"topology.readonly.users": []string{"reader"}, "topology.readonly.groups": []string{"auditors"},
	"logs.users": []string{"logreader"}, "logs.groups": []string{"support"},
}}

// newAuthorizer returns the authorizer under key, in a cluster with Kerberos names and fixed groups.
func newAuthorizer(t *testing.T, key conf.Key[string], class string, more conf.Config) Authorizer {
	t.Helper()
	cfg := conf.Config{
		"storm.principal.tolocal":     authPackage + "KerberosPrincipalToLocal",
		"storm.group.mapping.service": authPackage + "FixedGroupsMapping",
		"storm.group.mapping.service.params": map[string]any{"storm.fixed.group.mapping": map[string][]string{
			"operator": {"ops"}, "teammate": {"staff", "team"}, "auditor": {"auditors"}, "employee": {"staff"}, "supporter": {"support"},
		}},
		"nimbus.admins": []string{"admin", "root@OTHER.ORG"}, "nimbus.admins.groups": []string{"ops"},
		"nimbus.supervisor.users": []string{"supervisor"},
	}
	if class != "" {
		cfg[key.Name] = authorizerPackage + class
	}
	a, err := New(conf.Merge(cfg, more), key)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// allowed reports whether err is nil. Any other error must be a refusal.
func allowed(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.As(err, new(*storm.AuthorizationException)) {
		t.Errorf("got %v, want an AuthorizationException", err)
	}
	return err == nil
}

func mayCall(t *testing.T, a Authorizer, c Caller, method string) bool {
	t.Helper()
	request, _ := RequestOf(method, storm.IDArgs{ID: topologyID})
	find := func(context.Context, TopologyRef) (TopologyACL, error) { return shop, nil }
	return allowed(t, a.Permit(WithCaller(t.Context(), c), request, find))
}

// wantMethods checks that a caller may call these of allMethods, and no others.
func wantMethods(t *testing.T, a Authorizer, c Caller, methods []string) {
	t.Helper()
	for _, method := range allMethods {
		if got, want := mayCall(t, a, c, method), slices.Contains(methods, method); got != want {
			t.Errorf("%+v may call %s: %t, want %t", c, method, got, want)
		}
	}
}

func TestSimpleACLAuthorizer(t *testing.T) {
	a := newAuthorizer(t, conf.NimbusAuthorizer, "SimpleACLAuthorizer", nil)
	topologyUser := slices.Concat(userMethods, readMethods, controlMethods)
	for principal, methods := range map[string][]string{
		"admin/host@SHOP.ORG": allMethods,
		"root@OTHER.ORG":      allMethods,
		"root@SHOP.ORG":       userMethods,
		"operator@SHOP.ORG":   allMethods,
		"owner@SHOP.ORG":      topologyUser,
		"user@SHOP.ORG":       topologyUser,
		"partner@OTHER.ORG":   topologyUser,
		"partner@SHOP.ORG":    userMethods,
		"teammate@SHOP.ORG":   topologyUser,
		"reader@SHOP.ORG":     slices.Concat(userMethods, readMethods),
		"auditor@SHOP.ORG":    slices.Concat(userMethods, readMethods),
		"logreader@SHOP.ORG":  userMethods,
		"stranger@SHOP.ORG":   userMethods,
		"":                    nil,
	} {
		wantMethods(t, a, Caller{Principal: principal}, methods)
	}
}

func TestNimbusUsersAndGroupsRestrictOnlyTheClustersMethods(t *testing.T) {
	a := newAuthorizer(t, conf.NimbusAuthorizer, "SimpleACLAuthorizer", conf.Config{"nimbus.users": "listed", "nimbus.groups": "staff"})
	for principal, methods := range map[string][]string{
		"listed@SHOP.ORG":   userMethods,
		"employee@SHOP.ORG": userMethods,
		"user@SHOP.ORG":     slices.Concat(readMethods, controlMethods),
		"admin@SHOP.ORG":    allMethods,
		"stranger@SHOP.ORG": nil,
	} {
		wantMethods(t, a, Caller{Principal: principal}, methods)
	}
}

func TestASupervisorRunsWorkButSubmitsAndControlsNone(t *testing.T) {
	a := newAuthorizer(t, conf.NimbusAuthorizer, "SimpleACLAuthorizer", nil)
	for _, method := range slices.Concat(supervisorMethods, readMethods, controlMethods, []string{"submitTopology", "beginFileUpload"}) {
		if got, want := mayCall(t, a, Caller{Principal: "supervisor/host@SHOP.ORG"}, method), slices.Contains(supervisorMethods, method); got != want {
			t.Errorf("a supervisor may call %s: %t, want %t", method, got, want)
		}
	}
}

func TestNoopDenyAndWhitelistAuthorizers(t *testing.T) {
	for _, c := range []struct {
		class, principal string
		methods          []string
	}{
		{"", "", allMethods},
		{"NoopAuthorizer", "stranger", allMethods},
		{"DenyAuthorizer", "admin", nil},
		{"SimpleWhitelistAuthorizer", "listed", allMethods},
		// The whitelist holds principals, not local names, and knows no administrators.
		{"SimpleWhitelistAuthorizer", "listed@SHOP.ORG", nil},
		{"SimpleWhitelistAuthorizer", "admin", nil},
		{"SimpleWhitelistAuthorizer", "", nil},
	} {
		t.Run(c.class, func(t *testing.T) {
			a := newAuthorizer(t, conf.NimbusAuthorizer, c.class, conf.Config{"storm.auth.simple-white-list.users": "listed"})
			wantMethods(t, a, Caller{Principal: c.principal}, c.methods)
		})
	}
}

// These expectations come from docs/security.md, since Storm differs or has no such rule.
func TestWhereGaleDiffersFromStorm(t *testing.T) {
	const acl = "SimpleACLAuthorizer"
	worker := Caller{Principal: "owner", Topology: topologyID}
	forgeable := Caller{Principal: "owner", Topology: topologyID, ForgeableToken: true}
	for name, c := range map[string]struct {
		class  string
		more   conf.Config
		caller Caller
		method string
		want   bool
	}{
		"nimbus.groups counts without nimbus.users": {acl, conf.Config{"nimbus.groups": "staff"}, Caller{Principal: "stranger"}, "submitTopology", false},
		"a supervisor views the cluster":            {acl, conf.Config{"nimbus.users": "listed"}, Caller{Principal: "supervisor"}, "getClusterInfo", true},
		"supervisors' users copy blobs by default":  {acl, nil, Caller{Principal: "supervisor"}, "gale.v1.beginCopy", true},
		"nimbus.daemon.users replaces them":         {acl, conf.Config{"nimbus.daemon.users": "peer"}, Caller{Principal: "supervisor"}, "gale.v1.beginCopy", false},
		"a Nimbus copies blobs":                     {acl, conf.Config{"nimbus.daemon.users": "peer"}, Caller{Principal: "peer"}, "gale.v1.beginCopy", true},
		"no impersonation without its authorizer":   {"", nil, Caller{Principal: "owner", RealPrincipal: "admin"}, "getClusterInfo", false},
		"a token stands for the owner":              {acl, nil, worker, "killTopology", true},
		"a token is never an administrator's":       {acl, conf.Config{"nimbus.admins": "owner"}, worker, "gale.v1.drain", false},
		"a token is never a supervisor's":           {acl, conf.Config{"nimbus.supervisor.users": "owner"}, worker, "getSupervisorAssignments", false},
		"a forgeable token sends heartbeats":        {acl, nil, forgeable, "sendSupervisorWorkerHeartbeat", true},
		"a forgeable token controls nothing":        {"", nil, forgeable, "killTopology", false},
		"a forgeable token is for one topology":     {acl, nil, Caller{Principal: "owner", Topology: "other-2-2", ForgeableToken: true}, "sendSupervisorWorkerHeartbeat", false},
	} {
		if got := mayCall(t, newAuthorizer(t, conf.NimbusAuthorizer, c.class, c.more), c.caller, c.method); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestAMissingTopologyIsReportedAsMissing(t *testing.T) {
	a := newAuthorizer(t, conf.NimbusAuthorizer, "SimpleACLAuthorizer", nil)
	request, _ := RequestOf("killTopology", storm.NameArgs{Name: "gone"})
	err := a.Permit(WithCaller(t.Context(), Caller{Principal: "user"}), request, func(_ context.Context, ref TopologyRef) (TopologyACL, error) {
		return TopologyACL{}, &storm.NotAliveException{Msg: ref.Name}
	})
	if missing, ok := errors.AsType[*storm.NotAliveException](err); !ok || missing.Msg != "gone" {
		t.Errorf("got %v", err)
	}
}

func TestImpersonationAuthorizer(t *testing.T) {
	// The hosts are addresses, so that no name is looked up.
	const here, elsewhere = "127.0.0.1", "127.0.0.2"
	a := newAuthorizer(t, conf.NimbusAuthorizer, "SimpleACLAuthorizer", conf.Config{
		"nimbus.impersonation.authorizer": authorizerPackage + "ImpersonationAuthorizer",
		"nimbus.impersonation.acl": map[string]map[string][]string{
			"proxy":           {"hosts": {here}, "groups": {"team"}},
			"proxy@OTHER.ORG": {"hosts": {elsewhere}, "groups": {"auditors"}},
			"anywhere":        {"hosts": {"*"}, "groups": {"team"}},
			"anyone":          {"hosts": {here}, "groups": {"*"}},
		},
	})
	for _, c := range []struct {
		real, as, from, method string
		want                   bool
	}{
		{"proxy@SHOP.ORG", "teammate", here, "killTopology", true},
		{"proxy@SHOP.ORG", "teammate", elsewhere, "getClusterInfo", false},
		{"proxy@SHOP.ORG", "auditor", here, "getClusterInfo", false},
		// The entries of the principal and of its local name are joined.
		{"proxy@OTHER.ORG", "teammate", elsewhere, "getClusterInfo", true},
		{"proxy@OTHER.ORG", "auditor", here, "getClusterInfo", true},
		{"anywhere", "teammate", elsewhere, "getClusterInfo", true},
		{"anywhere", "stranger", here, "getClusterInfo", false},
		{"anyone", "stranger", here, "getClusterInfo", true},
		// The call has only the rights of the impersonated user.
		{"anyone", "stranger", here, "killTopology", false},
		// An administrator needs an entry like anyone else.
		{"admin", "teammate", here, "getClusterInfo", false},
	} {
		caller := Caller{Principal: c.as, RealPrincipal: c.real, From: netip.MustParseAddr(c.from)}
		if got := mayCall(t, a, caller, c.method); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestDRPCSimpleACLAuthorizer(t *testing.T) {
	file := filepath.Join(t.TempDir(), "acl.yaml")
	const text = `
drpc.authorizer.acl:
  price: {client.users: [alice, bob@OTHER.ORG], invocation.user: shop}
  unserved: {client.users: [alice]}`
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		strict              bool
		principal, function string
		call, serve         bool
	}{
		{false, "alice@SHOP.ORG", "price", true, false},
		{false, "bob@OTHER.ORG", "price", true, false},
		{false, "bob@SHOP.ORG", "price", false, false},
		{false, "shop@SHOP.ORG", "price", false, true},
		{false, "admin", "price", false, false},
		{false, "alice", "unserved", true, false},
		{false, "", "unserved", false, false},
		{false, "stranger", "unlisted", true, true},
		{true, "alice", "unlisted", false, false},
		{true, "alice", "price", true, false},
	} {
		a := newAuthorizer(t, conf.DRPCAuthorizer, "DRPCSimpleACLAuthorizer", conf.Config{"drpc.authorizer.acl.filename": file, "drpc.authorizer.acl.strict": c.strict})
		ctx := WithCaller(t.Context(), Caller{Principal: c.principal})
		call := allowed(t, a.PermitFunction(ctx, c.function, false))
		serve := allowed(t, a.PermitFunction(ctx, c.function, true))
		if call != c.call || serve != c.serve {
			t.Errorf("%+v: may call %t, may serve %t", c, call, serve)
		}
	}
}

// These expectations come from docs/security.md.
func TestWhoReadsLogsAndCode(t *testing.T) {
	a := newAuthorizer(t, conf.NimbusAuthorizer, "SimpleACLAuthorizer", conf.Config{"logs.users": "hostreader"})
	type rights struct{ logs, daemonLogs, code bool }
	for principal, want := range map[string]rights{
		"admin":      {true, true, true},
		"hostreader": {true, true, false},
		"owner":      {true, false, true},
		"teammate":   {true, false, true},
		"logreader":  {true, false, false},
		"supporter":  {true, false, false},
		"supervisor": {false, false, true},
		"reader":     {},
		"":           {},
	} {
		caller := Caller{Principal: principal}
		ctx := WithCaller(t.Context(), caller)
		got := rights{
			logs:       allowed(t, a.PermitLogs(ctx, shop)),
			daemonLogs: allowed(t, a.PermitLogs(ctx, TopologyACL{})),
			code:       allowed(t, a.PermitCode(ctx, caller, "jar", func() (TopologyACL, error) { return shop, nil })),
		}
		if got != want {
			t.Errorf("%q has %+v, want %+v", principal, got, want)
		}
	}
}

func TestBlobACLs(t *testing.T) {
	private := []storm.AccessControl{
		{Type: storm.UserAccess, Name: "writer", Access: storm.MayRead | storm.MayWrite},
		{Type: storm.UserAccess, Name: "reader", Access: storm.MayRead},
	}
	public := []storm.AccessControl{{Type: storm.OtherAccess, Access: storm.MayRead}}
	for _, c := range []struct {
		validate    bool
		acl         []storm.AccessControl
		principal   string
		read, write bool
	}{
		{false, private, "stranger", true, true},
		{true, private, "stranger", false, false},
		{true, private, "writer@SHOP.ORG", true, true},
		{true, private, "reader@SHOP.ORG", true, false},
		{true, private, "admin", true, true},
		{true, private, "supervisor", true, false},
		{true, public, "stranger", true, false},
	} {
		a := newAuthorizer(t, conf.NimbusAuthorizer, "SimpleACLAuthorizer", conf.Config{"storm.blobstore.acl.validation.enabled": c.validate})
		caller := Caller{Principal: c.principal}
		read := allowed(t, a.PermitBlob(t.Context(), caller, "key", c.acl, storm.MayRead))
		write := allowed(t, a.PermitBlob(t.Context(), caller, "key", c.acl, storm.MayWrite))
		if read != c.read || write != c.write {
			t.Errorf("%+v: may read %t, may write %t", c, read, write)
		}
	}
}

// gale runs no such class, and must not fall back on less security.
func TestUnusableSettingsAreRefused(t *testing.T) {
	for key, cfg := range map[string]conf.Config{
		"storm.principal.tolocal":            {"storm.principal.tolocal": "org.example.OwnNames"},
		"storm.group.mapping.service":        {"storm.group.mapping.service": "org.example.OwnGroups"},
		"x509.cert.principal.to.local.regex": {"storm.principal.tolocal": authPackage + "X509CertPrincipalToLocal"},
		"storm.group.mapping.service.params": {
			"storm.group.mapping.service":        authPackage + "FixedGroupsMapping",
			"storm.group.mapping.service.params": map[string]any{"storm.fixed.group.mapping": map[string]any{"alice": 1}},
		},
	} {
		if _, err := New(cfg, conf.NimbusAuthorizer); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("got %v, want an error that names %s", err, key)
		}
	}
}

func TestDRPCWhitelistHoldsPrincipals(t *testing.T) {
	a := newAuthorizer(t, conf.DRPCAuthorizer, "SimpleWhitelistAuthorizer", conf.Config{conf.Whitelist.Name: []any{"alice", "bob@SHOP.ORG"}})
	for principal, want := range map[string]bool{"alice": true, "bob@SHOP.ORG": true, "alice@OTHER.ORG": false, "bob": false, "": false} {
		if got := allowed(t, a.PermitFunction(WithCaller(t.Context(), Caller{Principal: principal}), "price", false)); got != want {
			t.Errorf("%q may call: %t", principal, got)
		}
	}
}
