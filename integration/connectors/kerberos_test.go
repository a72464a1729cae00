package connectors

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/hdfs"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/auth/kerberos"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestConnectorHDFSWithKerberos(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	fixture.NeedKDC(t)
	classes, duck, gale := fixture.MiniDFS(t), installDuckDB(t), fixture.Gale(t)
	fixture.Sandbox(t, func() {
		kdc := startShortLivedKDC(t, "hdfs/localhost", "HTTP/localhost", "other/localhost", "stranger")
		id, data := fixture.NewIdentity(t), filepath.Join(t.TempDir(), "data")
		const daemon, web = "hdfs/localhost@" + fixture.Realm, "HTTP/localhost@" + fixture.Realm
		classes = withSettings(t, classes.Compile(t, "testdata/MiniHDFS.java", "testdata/Helper.java"), "ssl-server.xml", map[string]string{
			"ssl.server.keystore.location": id.KeyStore(t), "ssl.server.keystore.type": "pkcs12", "ssl.server.keystore.password": fixture.Password,
		})
		classes = withSettings(t, classes, "core-site.xml", map[string]string{
			"hadoop.security.authentication": "kerberos", "hadoop.http.authentication.type": "kerberos",
			"hadoop.http.authentication.kerberos.principal": web, "hadoop.http.authentication.kerberos.keytab": kdc.Keytab(web),
		})
		classes = withSettings(t, classes, "hdfs-site.xml", map[string]string{
			"dfs.namenode.kerberos.principal": daemon, "dfs.namenode.keytab.file": kdc.Keytab(daemon),
			"dfs.datanode.kerberos.principal": daemon, "dfs.datanode.keytab.file": kdc.Keytab(daemon),
			"dfs.web.authentication.kerberos.principal": web, "dfs.web.authentication.kerberos.keytab": kdc.Keytab(web),
			"dfs.block.access.token.enable": "true", "dfs.data.transfer.protection": "authentication", "ignore.secure.ports.for.testing": "true",
			"dfs.namenode.delegation.token.renew-interval": fmt.Sprint(loginLife.Milliseconds()),
		})
		server := fixture.StartServer(t, "hdfs", func() *exec.Cmd { return classes.Command("-Xmx512m", "MiniHDFS", data) }, fixture.Listens(helperAddr))
		count := func(dir, what string) string {
			local := filepath.Join(t.TempDir(), "table")
			java(t, "get", dir, local)
			return duck.ask(t, local, "json", "SELECT "+what+" FROM t")
		}
		login := &connector.Kerberos{Principal: "gale", Keytab: kdc.Keytab("gale"), Config: kdc.Config}
		s := hdfs.Sink{URLs: []string{"https://localhost:9", "https://localhost:9871"}, TLS: &connector.TLS{CA: id.Certificate}, Kerberos: login}
		s.Table = connector.Table{Dir: "/tables/acked", Partition: "hour", Columns: []string{"text string", "n bigint"}, RollAfter: 100 * time.Millisecond}
		add := func(top *topology.Topology) *topology.BoltSpec { return hdfs.AddSink(top, "store", s) }

		// The files take longer than a ticket or a delegation token holds, and the KDC is away in their midst.
		const rate, rows = 100, 3000
		source := numbers{end: rows, acked: new(atomic.Int64)}
		log, killed := &logWatcher{TB: t, pattern: regexp.MustCompile("wait for the store.*no KDC answers")}, false
		top := source.addTo(topology.New())
		top.BoltFunc("slow", func(in topology.Tuple, out *topology.Collector) error { out.Emit(in.Values()...); return nil }).
			From("numbers", topology.Shuffle()).Emits("n", "text").MaxRate(rate)
		add(top.Set("topology.max.spout.pending", rate)).From("slow", topology.Shuffle())
		r := workertest.Run(log, top, workertest.Timeout(runTimeout), workertest.Until(func() bool {
			if !killed && source.acked.Load() > rate*int64((loginLife+serverSkew).Seconds()+2) {
				killed = true
				kdc.Kill()
			} else if log.matched.Load() && kdc.Exited() {
				kdc.Restart()
			}
			return false
		}))
		want(t, "the outage was reported", log.matched.Load(), true)
		want(t, "dead letters", len(r.DeadLetters), 0)
		want(t, "the rows", count(s.Dir, "count(DISTINCT n)"), fmt.Sprintf("[[%d]]", rows))
		want(t, "the owner", java(t, "owner", s.Dir)[0], "gale")
		wantMatch(t, java(t, "tokens", "/")[0], `^([2-9]|1\d)$`) // There are some hundreds of files.
		wantNoLoginRuns(t)

		s.Dir = "/tables/once"
		throughRestart(t, server, numbers{end: 5000}, func(top *topology.Topology) *topology.BoltSpec {
			top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 200)
			add(top).From("shaky", topology.Shuffle()).Parallelism(2)
			return addShaky(top, 1000).Emits("n", "text")
		})
		want(t, "the rows", count(s.Dir, "count(*), count(DISTINCT n)"), "[[5000,5000]]")

		// The data node must be one that checks, or the above would prove nothing of the tokens.
		request, err := http.NewRequest(http.MethodPut, "https://127.0.0.1:9865/webhdfs/v1/untokened?op=CREATE&namenoderpcaddress=localhost:8020&user.name=gale", strings.NewReader("text"))
		fixture.Check(t, err)
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: id.Client}}).Do(request)
		fixture.Check(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		fixture.Check(t, err)
		wantMatch(t, string(answer), `cannot authenticate via:.TOKEN`)

		login.Service = "other"
		wantRefused(t, "the Kerberos ticket is refused; check kerberos.service", add)
		s.Kerberos = &connector.Kerberos{Principal: "stranger", Keytab: kdc.Keytab("stranger"), Config: kdc.Config}
		wantRefused(t, "Permission denied: user=stranger", add)
		s.Kerberos, s.User = nil, "gale"
		wantRefused(t, "asks for Kerberos; set kerberos", add)

		submitFlux(t, gale, fluxSpout(t, 5)+fmt.Sprintf(`
bolts: [{id: out, className: gale.connector.hdfs, constructorArgs: [{urls: ["http://localhost:9870"], dir: /tables/named, columns: [key string], roll_after: 1s,
  kerberos: {principal: gale@GALE.TEST, keytab: %q, config: %q, service: HTTP}}]}]
streams: [{from: in, to: out, grouping: {type: SHUFFLE}}]`, kdc.Keytab("gale"), kdc.Config))
		untilJava(t, "gale", "owner", "/tables/named/dt=2026-01-31")
	})
}

// startNameNodeStub checks tickets as the daemons do, and points to a data node that must get none. It returns its URL and the last caller.
func startNameNodeStub(t *testing.T, keytab string) (url string, caller *atomic.Value) {
	service, err := kerberos.NewService("*", keytab)
	fixture.Check(t, err)
	dataNode := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		want(t, "the data node's Authorization", r.Header.Get("Authorization"), "")
		if strings.Contains(r.URL.Path, "broken") {
			http.Error(w, "cannot serve "+r.URL.RawQuery, http.StatusBadGateway)
			return
		}
		w.WriteHeader(http.StatusCreated)
	}))
	t.Cleanup(dataNode.Close)
	caller = new(atomic.Value)
	nameNode := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Header.Get("Authorization"), "Negotiate "))
		principal, err := service.Verify(token, netip.MustParseAddr("127.0.0.1"))
		caller.Store(principal)
		switch operation := r.URL.Query().Get("op"); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusForbidden)
		case operation == "CREATE":
			http.Redirect(w, r, dataNode.URL+r.URL.Path+"?delegation=s3cret-token", http.StatusTemporaryRedirect)
		case operation == "LISTSTATUS":
			fmt.Fprint(w, `{"FileStatuses": {}}`)
		}
	}))
	t.Cleanup(nameNode.Close)
	return strings.Replace(nameNode.URL, "127.0.0.1", "LocalHost", 1), caller
}

func TestConnectorsLogInAtARealKDC(t *testing.T) {
	fixture.NeedKDC(t)
	fixture.Sandbox(t, func() {
		const usersRealm = "USERS.TEST"
		kdc := fixture.StartRealm(t, fixture.Realm, kdcAddr, "HTTP/localhost", "gale", "worker/localhost", "stale")
		users := fixture.StartRealm(t, usersRealm, "127.0.0.1:8889", "alice")
		kdc.Admin("addprinc", "-pw", "trust", "krbtgt/"+fixture.Realm+"@"+usersRealm)
		users.Admin("addprinc", "-pw", "trust", "krbtgt/"+fixture.Realm+"@"+usersRealm)
		kdc.Admin("addprinc", "-pw", fixture.Password, "+requires_preauth", "bob")
		kdc.Admin("cpw", "-randkey", "stale")
		kdc.Admin("addprinc", "-randkey", "+requires_preauth", "narrow")
		kdc.Admin("ktadd", "-k", kdc.Keytab("narrow"), "-e", "aes128-cts-hmac-sha256-128:normal", "narrow")
		dir := t.TempDir()
		fixture.Run(t, kdc.Command("kinit", "-k", "-t", kdc.Keytab("gale"), "-c", "FILE:"+dir+"/cache", "gale"))
		fixture.Run(t, kdc.Command("kinit", "-k", "-t", kdc.Keytab("gale"), "-c", "FILE:"+dir+"/expired", "-l", "2s", "gale"))
		expiry := time.Now().Add(2 * time.Second)
		fixture.WriteFile(t, dir+"/krb5.conf.d/ours", "[realms]\r\nGALE.TEST = {\r\n kdc = "+kdcAddr+"\r\n auth_to_local_names = {\r\n  a = b\r\n }\r\n}\r\n")
		fixture.WriteFile(t, dir+"/krb5.conf.d/users.conf", "[realms]\nUSERS.TEST = {\n kdc = 127.0.0.1:8889\n}\n")
		usual := "\uFEFFincludedir " + dir + "/krb5.conf.d/\r\n[libdefaults]\r\n default_realm = GALE.TEST\r\n dns_lookup_kdc = false\r\n dns_canonicalize_hostname = fallback\r\n"
		t.Setenv("KRB5_CONFIG", dir+"/absent:"+fixture.WriteFile(t, dir+"/krb5.conf", usual))
		mapped := fixture.WriteFile(t, dir+"/mapped.conf", strings.Replace(usual, "= GALE.TEST", "= USERS.TEST", 1)+"[domain_realm]\nlocalhost = GALE.TEST\n")

		// A relative path is among the resources.
		keys, err := os.ReadFile(kdc.Keytab("gale"))
		fixture.Check(t, err)
		fixture.WriteFile(t, dir+"/resources/packed.keytab", string(keys))
		t.Chdir(dir)

		url, caller := startNameNodeStub(t, kdc.Keytab("HTTP"))
		table := connector.Table{Dir: "/table", Columns: []string{"n bigint"}, RollAfter: time.Millisecond}
		sink := func(login connector.Kerberos) func(*topology.Topology) *topology.BoltSpec {
			s := hdfs.Sink{URLs: []string{url}, Kerberos: &login, Table: table}
			return func(top *topology.Topology) *topology.BoltSpec { return hdfs.AddSink(top, "store", s) }
		}
		for _, c := range []struct {
			login     connector.Kerberos
			principal string
		}{
			{connector.Kerberos{Principal: "gale", Keytab: "packed.keytab"}, "gale@GALE.TEST"},
			{connector.Kerberos{Principal: "worker/_HOST@GALE.TEST", Keytab: kdc.Keytab("worker")}, "worker/localhost@GALE.TEST"},
			{connector.Kerberos{Principal: "narrow", Keytab: kdc.Keytab("narrow")}, "narrow@GALE.TEST"},
			{connector.Kerberos{Principal: "bob", Password: password}, "bob@GALE.TEST"},
			{connector.Kerberos{TicketCache: "FILE:" + dir + "/cache"}, "gale@GALE.TEST"},
			{connector.Kerberos{Principal: "alice@USERS.TEST", Keytab: users.Keytab("alice")}, "alice@USERS.TEST"},
			{connector.Kerberos{Principal: "alice", Keytab: users.Keytab("alice"), Config: mapped}, "alice@USERS.TEST"},
		} {
			caller.Store("")
			storeNumbers(t, numbers{end: 3}, sink(c.login))
			want(t, "the caller", caller.Load(), any(c.principal))
		}

		fixture.Until(t, "the ticket has expired", func() bool { return time.Now().After(expiry) })
		// Each run waits some seconds for its tuples when it stops, so they overlap.
		var runs sync.WaitGroup
		refuse := func(why string, add func(*topology.Topology) *topology.BoltSpec) {
			runs.Go(func() { t.Run(why, func(t *testing.T) { wantRefused(t, why, add) }) })
		}
		for why, login := range map[string]connector.Kerberos{
			"no such file.*kerberos.keytab must be":             {Principal: "gale", Keytab: "absent"},
			"is no keytab":                                      {Principal: "gale", Keytab: kdc.Config},
			"no key of bob@GALE.TEST, only of .gale@GALE.TEST":  {Principal: "bob", Keytab: "packed.keytab"},
			"stale@GALE.TEST.*keytab or the password is wrong":  {Principal: "stale", Keytab: kdc.Keytab("stale")},
			"bob@GALE.TEST.*keytab or the password is wrong":    {Principal: "bob", Password: wrongPassword},
			"does not know this principal":                      {Principal: "nobody", Password: password},
			"names no KDC of the realm":                         {Principal: "bob@ABSENT.TEST", Password: password},
			"for absent/localhost.*does not know the server":    {Principal: "bob", Password: password, Service: "absent"},
			"ticket is refused":                                 {Principal: "bob", Password: password, Service: "worker/localhost"},
			"cannot read krb5.conf.*kerberos.config":            {Principal: "bob", Password: password, Config: "absent"},
			"has expired; run kinit":                            {TicketCache: dir + "/expired"},
			"is no ticket cache":                                {TicketCache: "packed.keytab"},
			"is of gale@GALE.TEST; run kinit for bob@GALE.TEST": {Principal: "bob", TicketCache: dir + "/cache"},
		} {
			refuse(why, sink(login))
		}
		table.Dir = "/broken"
		refuse("502: cannot serve delegation=[*]", sink(connector.Kerberos{Principal: "bob", Password: password}))
		runs.Wait()
		wantNoLoginRuns(t)
	})
}
