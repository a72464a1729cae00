package nimbus

import (
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/authtest"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

// as returns the same Nimbus, as another user calls it.
func (n *running) as(user string, more ...conf.Config) *running {
	other := &running{t: n.t, cfg: conf.Merge(n.cfg, authtest.Login(n.t, user), conf.Merge(more...)), address: n.address}
	other.client = nimbusclient.New(other.cfg)
	n.t.Cleanup(other.client.Close)
	return other
}

func (n *running) submit(name, jsonConf string, credentials map[string]string) (id string) {
	n.t.Helper()
	args := n.submission(name)
	args.JSONConf, args.Options = jsonConf, &storm.SubmitOptions{InitialStatus: storm.InitiallyActive, Creds: &storm.Credentials{Creds: credentials}}
	call(n, storm.SubmitTopologyWithOpts, args)
	return call(n, storm.GetTopologySummaryByName, storm.NameArgs{Name: name}).ID
}

func (n *running) workOf(id string) (work gale.TopologyWork) {
	n.t.Helper()
	for _, work = range n.awaitWork(0).Topologies {
		if work.ID == id {
			return work
		}
	}
	n.t.Fatal(id, "has no worker")
	return work
}

// TestEveryMethodIsGuarded calls each method of each port as each kind of user. A new method must be listed
// in package auth, and shows here unless it is for administrators alone.
func TestEveryMethodIsGuarded(t *testing.T) {
	p := startJStorm(t, authtest.Secured(t))
	id := p.as("alice").submit("wc", authtest.SharedConf, nil)
	credentials := p.workOf(id).Credentials
	d := new(daemon)
	d.State = openState(t, p.cfg)
	old, jstormPort := d.jstormServer(nil), net.JoinHostPort("127.0.0.1", fmt.Sprint(conf.NimbusThriftPort.Get(p.cfg)))

	admitted := map[string][]string{}
	for _, port := range []struct {
		address string
		server  *thrift.Server
		greets  bool
	}{{p.address, d.server(), false}, {jstormPort, old, false}, {jstormPort, old.After[jstorm.GetVersion.Name], true}} {
		for _, user := range strings.Fields("stranger host peer bob reader worker carol alice") {
			for _, m := range port.server.Methods() {
				args := authtest.ArgsFor(m, "wc", id)
				request, listed := auth.RequestOf(m.Name, args)
				if !listed {
					t.Fatalf("%s has no rule", m.Name)
				}
				client := thriftauth.NewNimbusDialer(conf.Merge(p.cfg, authtest.Login(t, user))).Dial(port.address)
				if user == "worker" {
					client = token.DialOptions{Login: true}.Dial(port.address, token.Nimbus, func() map[string]string { return credentials })
				}
				var err error
				if port.greets {
					_, err = jstorm.GetVersion.Call(t.Context(), client, thrift.Void{})
				}
				if err == nil {
					err = client.Invoke(t.Context(), m, args, reflect.New(m.Result).Interface())
				}
				client.Close()
				if errors.As(err, new(*thrift.ConnectionError)) {
					t.Fatal(err)
				}
				if request.Permission >= auth.ViewTopology && err != nil && strings.Contains(err.Error(), "not alive") {
					t.Errorf("the rule of %s and its handler read its argument differently: %v", m.Name, err)
				}
				if !authtest.IsRefusal(err) && !slices.Contains(admitted[user], request.Method) {
					admitted[user] = append(admitted[user], request.Method)
				}
				// A restart gives it another id.
				id = call(p.running, storm.GetTopologySummaryByName, storm.NameArgs{Name: "wc"}).ID
				if user == "worker" {
					credentials = p.workOf(id).Credentials
				}
			}
		}
	}

	// The files that are asked for here do not exist. TestAFolderIsItsOwnersAlone asks for those that do.
	const (
		look = `getLeader getVersion getNimbusConf getClusterInfo getTopologySummaries getTopologySummary getTopologySummaryByName getTopologyId
			isTopologyNameAllowed getSupervisorPageInfo getSupervisorWorkers getSupervisorWorkersById getOwnerResourceSummaries getTopologyHistory
			getPlatforms getHosts listBlobs isRemoteBlobExists getBlobMeta getBlobReplication beginBlobDownload downloadBlobChunk
			downloadChunk finishFileDownload getStorage readFile listFiles removeFile `
		submit = look + `submitTopology submitTopologyWithOpts beginFileUpload beginLibUpload uploadChunk finishFileUpload beginCreateBlob
			beginUpdateBlob uploadBlobChunk finishBlobUpload cancelBlobUpload createStateInZookeeper setBlobMeta deleteBlob updateBlobReplication `
	)
	for user, want := range map[string]string{
		"stranger": "", "bob": submit, "peer": look + "holdBlobs beginCopy",
		"host": look + "awaitWork reportWorkers reportExit finishProfile reportProfile getSupervisorAssignments sendSupervisorWorkerHeartbeats processWorkerMetrics beginFileDownload",
	} {
		if diff := cmp.Diff(slices.Sorted(strings.FieldsSeq(want)), slices.Sorted(slices.Values(admitted[user]))); diff != "" {
			t.Errorf("%s may call:\n%s", user, diff)
		}
	}
	for _, method := range admitted["reader"] {
		if !slices.Contains(admitted["bob"], method) && !strings.HasPrefix(method, "get") && method != "findLogs" {
			t.Errorf("a read-only user may call %s", method)
		}
	}
	for _, user := range []string{"alice", "carol", "worker"} {
		for _, method := range append(strings.Fields("killTopology restart beginUpdate sendSupervisorWorkerHeartbeat getTopologyConf"), admitted["reader"]...) {
			if !slices.Contains(admitted[user], method) {
				t.Errorf("%s may not call %s", user, method)
			}
		}
		if i := slices.IndexFunc(admitted[user], func(m string) bool { r, _ := auth.RequestOf(m, nil); return r.Permission < auth.ViewCluster }); i >= 0 {
			t.Errorf("%s may call %s", user, admitted[user][i])
		}
	}
	if owner := call(p.running, storm.GetTopologySummary, storm.IDArgs{ID: id}).Owner; owner != "alice" {
		t.Errorf("after restarts by another, the owner is %s", owner)
	}
}

func TestJStormsSubmitCannotReplaceAnothersTopology(t *testing.T) {
	p := startJStorm(t, authtest.Secured(t))
	p.as("alice").submit("wc", "{}", nil)
	bob := jstormPeer{p.running, thriftauth.NewNimbusDialer(p.as("bob").cfg).Dial(fmt.Sprint("127.0.0.1:", conf.NimbusThriftPort.Get(p.cfg)))}
	defer bob.port.Close()
	for _, key := range []string{conf.HotDeploy.Name, conf.Upgrade.Name} {
		if _, err := jstorm.SubmitTopology.Call(t.Context(), bob.port, bob.submission(`, "`+key+`": true`)); !authtest.IsRefusal(err) {
			t.Errorf("with %s: %v", key, err)
		}
	}
}

func TestSecretsReachOnlyTheirOwner(t *testing.T) {
	n := start(t, newCluster(t), authtest.Secured(t), conf.Config{"storm.zookeeper.auth.payload": "daemon:hush", "ui.https.keystore.password": "hush"})
	n.join()
	alice := n.as("alice")
	id := alice.submit("wc", authtest.SharedConf, map[string]string{"key": "alice's"})
	for _, reply := range []string{
		call(n, storm.GetNimbusConf, thrift.Void{}), call(alice, storm.GetTopologyConf, storm.IDArgs{ID: id}),
		call(alice, storm.GetTopologyPageInfo, storm.TopologyPageArgs{ID: id}).TopologyConf,
	} {
		if strings.Contains(reply, "hush") || !strings.Contains(reply, conf.Hidden) {
			t.Errorf("a reply is not masked: %s", reply)
		}
	}
	stored, err := n.as("carol").client.TopologyConf(t.Context(), id)
	if text := fmt.Sprint(stored); err != nil || stored["db.password"] != "hush" || strings.Count(text, "hush") != 1 || stored["topology.submitter.user"] != "alice" {
		t.Errorf("a user of the topology gets %v, %v", text, err)
	}
	for user, may := range map[string]bool{"host": true, "reader": false, "bob": false} {
		if err := n.as(user).client.ReadBlob(t.Context(), stormwire.ConfKey(id), io.Discard); may == authtest.IsRefusal(err) {
			t.Errorf("%s downloads the configuration: %v", user, err)
		}
	}

	for user, want := range map[string]string{"alice": "alice's", "carol": "", "bob": ""} {
		replay := n.as(user).submit("replay", `{"topology.submitter.user": "alice", "gale.replay.of": "`+id+`"}`, nil)
		got := n.workOf(replay).Credentials
		own, _ := token.Find(got, token.Nimbus)
		var info token.Info
		check(t, token.Decode(own.Info, &info))
		if got["key"] != want || info.Topology != replay || info.User != user {
			t.Errorf("a replay by %s has the key %q, and the token %+v", user, got["key"], info)
		}
		call(n, storm.KillTopologyWithOpts, storm.KillArgs{Name: "replay", Options: storm.KillOptions{WaitSecs: new(int32(0))}})
	}
}

func TestBlobACLs(t *testing.T) {
	n := start(t, newCluster(t), authtest.Secured(t), conf.Config{conf.BlobACLValidation.Name: true})
	alice, bob, carol := n.as("alice"), n.as("bob"), n.as("carol")
	acl, err := stormwire.ParseACL("u:bob:r--")
	check(t, err)
	check(t, alice.client.CreateBlob(t.Context(), "k", storm.SettableBlobMeta{ACL: acl}, strings.NewReader("x")))
	call(alice, storm.UpdateBlobReplication, storm.ReplicationArgs{Key: "k", Replication: 2})
	var entries []string
	for _, entry := range call(bob, storm.GetBlobMeta, storm.KeyArgs{Key: "k"}).Settable.ACL {
		entries = append(entries, stormwire.FormatACL(entry))
	}
	if got := fmt.Sprint(entries); got != "[u:bob:r-- u:alice:rwa]" {
		t.Errorf("the ACL is %s", got)
	}
	check(t, errors.Join(bob.client.ReadBlob(t.Context(), "k", io.Discard), n.as("host").client.ReadBlob(t.Context(), "k", io.Discard)))
	type refusal = *storm.AuthorizationException
	refused[refusal](bob, storm.BeginUpdateBlob, storm.KeyArgs{Key: "k"}, "change the blob")
	refused[refusal](bob, storm.DeleteBlob, storm.KeyArgs{Key: "k"}, "change the blob")
	refused[refusal](bob, storm.SetBlobMeta, storm.BlobMetaArgs{Key: "k"}, "change the blob")
	refused[refusal](carol, storm.BeginBlobDownload, storm.KeyArgs{Key: "k"}, "read the blob")
	args := carol.submission("wc")
	args.JSONConf = `{"topology.blobstore.map": {"k": {}}}`
	refused[refusal](carol, storm.SubmitTopology, args, "read the blob")
	bob.submit("wc", args.JSONConf, nil)
}

func TestImpersonation(t *testing.T) {
	acl := conf.Config{"nimbus.impersonation.acl": map[string]any{
		"proxy": map[string]any{"hosts": "127.0.0.1", "groups": "team"}, "bob": map[string]any{"hosts": "192.0.2.1", "groups": "*"},
	}}
	actAs := func(user string) conf.Config { return conf.Config{conf.DoAsUser.Name: user} }
	n := start(t, newCluster(t), authtest.Secured(t), acl, conf.Config{"nimbus.impersonation.authorizer": "ImpersonationAuthorizer"})
	id := n.as("proxy", actAs("carol")).submit("wc", "{}", nil)
	if owner := call(n, storm.GetTopologySummary, storm.IDArgs{ID: id}).Owner; owner != "carol" {
		t.Errorf("the owner is %s", owner)
	}
	unset := start(t, newCluster(t), authtest.Secured(t), acl)
	for _, caller := range []*running{n.as("proxy", actAs("admin")), n.as("bob", actAs("carol")), n.as("alice", actAs("carol")), unset.as("proxy", actAs("carol"))} {
		refused[*storm.AuthorizationException](caller, storm.GetClusterInfo, thrift.Void{}, "to act as")
	}
}

func TestATokenIsForOneTopologyWhileItLives(t *testing.T) {
	n := start(t, newCluster(t), authtest.Secured(t))
	n.join()
	own, other := n.submit("own", "{}", nil), n.as("alice").submit("other", "{}", nil)
	credentials := n.workOf(own).Credentials
	beat := func(service token.Service, id string) error {
		client := token.DialOptions{Login: true}.Dial(n.address, service, func() map[string]string { return credentials })
		defer client.Close()
		_, err := storm.SendSupervisorWorkerHeartbeat.Call(t.Context(), client, storm.HeartbeatArgs{Heartbeat: storm.SupervisorWorkerHeartbeat{StormID: id}})
		return err
	}
	check(t, beat(token.Nimbus, own))
	if err := beat(token.Nimbus, other); !authtest.IsRefusal(err) {
		t.Errorf("the worker of an administrator's topology speaks for another: %v", err)
	}
	if err := beat(token.DRPC, own); err == nil || !strings.Contains(err.Error(), "login is refused") {
		t.Errorf("with the token of another service: %v", err)
	}
	credentials = n.workOf(other).Credentials
	call(n, storm.KillTopologyWithOpts, storm.KillArgs{Name: "other", Options: storm.KillOptions{WaitSecs: new(int32(0))}})
	if err := beat(token.Nimbus, other); err == nil || !strings.Contains(err.Error(), "login is refused") {
		t.Errorf("after the kill: %v", err)
	}
}

func TestWhatIsAskedForAndMissingStopsNimbus(t *testing.T) {
	for want, cfg := range map[string]conf.Config{
		"with the section StormServer":           {"storm.thrift.transport": "a.KerberosSaslTransportPlugin"},
		"no such file":                           {"storm.thrift.transport": "a.DigestSaslTransportPlugin", conf.LoginConfig.Name: "absent"},
		"tls.server.keystore.path is not set":    {"nimbus.thrift.tls.port": 1},
		"so nimbus.thrift.tls.port must be":      {"nimbus.thrift.tls.server.only": true},
		"nobody logs in":                         {"nimbus.authorizer": "SimpleACLAuthorizer"},
		"needs x509.cert.principal.to.local.reg": {"storm.principal.tolocal": "a.X509CertPrincipalToLocal"},
		"storm.group.mapping.service is Ldap":    {"storm.group.mapping.service": "a.Ldap"},
	} {
		if err := serve(t.Context(), conf.Merge(newCluster(t), cfg), nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", cfg, err, want)
		}
	}
}
