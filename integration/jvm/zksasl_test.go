package jvm

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/store/storetest"
	"github.com/gale/gale/internal/conf"
)

const (
	loginProperty = "-Djava.security.auth.login.config="
	digestModule  = "org.apache.zookeeper.server.auth.DigestLoginModule required"
	// zooKeepersRoot is a login that ZooKeeper admits to every node.
	zooKeepersRoot = "root:" + fixture.Password
)

func writeJAAS(t *testing.T, sections ...string) string {
	return fixture.WriteFile(t, t.TempDir()+"/jaas.conf", strings.Join(sections, "\n"))
}

func keytabSection(kdc *fixture.KDC, name, principal, service string) string {
	return fmt.Sprintf(`%s { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true useTicketCache=false
		keyTab=%q principal="%s@%s" serviceName=%q; };`, name, kdc.Keytab(principal), principal, fixture.Realm, service)
}

// startSASLZooKeeper starts a server that shortens principals, as Ambari sets it up.
func startSASLZooKeeper(t *testing.T, classes fixture.Java, dir, section, krb5 string, settings ...string) *fixture.Process {
	// Without a configuration, ZooKeeper 3.8 logs every request.
	logging := fixture.WriteFile(t, t.TempDir()+"/logback.xml", `<configuration><appender name="out" class="ch.qos.logback.core.ConsoleAppender">
		<encoder><pattern>%d %p %m%n</pattern></encoder></appender><root level="info"><appender-ref ref="out"/></root></configuration>`)
	t.Setenv("JDK_JAVA_OPTIONS", loginProperty+writeJAAS(t, section)+" -Djava.security.krb5.conf="+krb5+" -Dlogback.configurationFile="+logging)
	defer os.Unsetenv("JDK_JAVA_OPTIONS")
	return fixture.StartZooKeeper(t, classes, dir, append(settings, "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"kerberos.removeHostFromPrincipal=true", "kerberos.removeRealmFromPrincipal=true", "fips-mode=false",
		"DigestAuthenticationProvider.superDigest="+store.Digest(zooKeepersRoot))...)
}

// wantACLs compares each node's entries, written as SCHEME:ID=PERMISSIONS, with a pattern.
func wantACLs(t *testing.T, patterns map[string]string) {
	t.Helper()
	conn, _, err := zk.Connect([]string{fixture.ZooKeeperAddr}, 10*time.Second, zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, 0)))
	fixture.Check(t, err)
	defer conn.Close()
	fixture.Check(t, conn.AddAuth("digest", []byte(zooKeepersRoot)))
	for path, pattern := range patterns {
		acl, _, err := conn.GetACL(path)
		var entries []string
		for _, e := range acl {
			entries = append(entries, fmt.Sprintf("%s:%s=%d", e.Scheme, e.ID, e.Perms))
		}
		if !regexp.MustCompile("^" + pattern + "$").MatchString(strings.Join(entries, " ")) {
			t.Errorf("%s has the ACL %v, %v; want %s", path, entries, err, pattern)
		}
	}
}

func wantNoStore(t *testing.T, cfg conf.Config, pattern string) {
	t.Helper()
	s, err := store.Open(t.Context(), cfg, slog.New(slog.DiscardHandler))
	if err == nil {
		_ = s.Close()
	}
	if !regexp.MustCompile("(?s)" + pattern).MatchString(fmt.Sprint(err)) {
		t.Errorf("want %s, got %v", pattern, err)
	}
}

func TestZooKeeperAdmitsALoginByDigestMD5(t *testing.T) {
	gale, zookeeper := fixture.Gale(t), fixture.ZooKeeper(t)
	fixture.Sandbox(t, func() {
		as := func(user, password string) conf.Config {
			return conf.Config{
				conf.ZooKeeperServers.Name: "127.0.0.1",
				conf.LoginConfig.Name:      writeJAAS(t, fmt.Sprintf("Client { %s username=%q password=%q; };", digestModule, user, password)),
			}
		}
		keeper := as("keeper", "pw")
		plain := fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		wantNoStore(t, keeper, "the server has no SASL.*set zookeeper.sasl.client to false")
		storetest.Open(t, conf.Merge(keeper, conf.Config{conf.ZooKeeperSASL.Name: false})).Close()
		plain.Kill()

		startSASLZooKeeper(t, zookeeper, t.TempDir(), "Server { "+digestModule+` user_keeper="pw" user_drpc="other"; };`, os.DevNull)
		wantNoStore(t, as("keeper", "wrong"), "cannot log in to ZooKeeper at 127.0.0.1:2181 with the section Client of .*refuses it.*user_keeper")

		home := t.TempDir()
		fixture.WriteFile(t, home+"/conf/storm.yaml", fmt.Sprintf("storm.local.hostname: localhost\n%s: %s\n", conf.LoginConfig.Name, conf.LoginConfig.Get(keeper)))
		s := newInstallation(t, gale, home)
		s.want("", "conf", "check")
		s.start("nimbus").UntilPrinted("msg=leading")
		s.want("gale +leads", "migrate", "status")
		wantACLs(t, map[string]string{"/storm/gale": "sasl:keeper=31", "/storm/leader-lock": "sasl:keeper=31", "/storm/nimbuses": "sasl:keeper=31 world:anyone=1"})

		// A DRPC server with a login of its own reads its keys, and nothing else.
		own := conf.Config{conf.ZooKeeperRoot.Name: "/other", conf.ZooKeeperDRPCACL.Name: "sasl:drpc"}
		fixture.Check(t, storetest.Open(t, conf.Merge(keeper, own)).Put(t.Context(), "/secretkeys/DRPC/t/1", nil))
		drpc := conf.ForDaemon(conf.Merge(as("drpc", "other"), own), "drpc")
		state, err := layouts.Open(t.Context(), storetest.Open(t, drpc), drpc)
		fixture.Check(t, err)
		_, err = state.Layout.Store().Get(t.Context(), "/secretkeys/DRPC/t/1")
		fixture.Check(t, err)
		wantNoStore(t, conf.Merge(as("drpc", "other"), own), "does not admit this process; the section Client of .* must log in as")

		// Storm leaves the nodes open if only storm.yaml names the JAAS file.
		open := conf.Config{conf.ZooKeeperServers.Name: "127.0.0.1", conf.ZooKeeperRoot.Name: "/open"}
		fixture.Check(t, storetest.Open(t, open).Put(t.Context(), "/storms/t", nil))
		wantNoStore(t, conf.Merge(keeper, open), "would close the nodes.*zookeeper.sasl.client")
		closing := storetest.Open(t, conf.Merge(keeper, open, conf.Config{conf.ZooKeeperSASL.Name: true, conf.ZooKeeperSuperACL.Name: "sasl:typo"}))
		if _, err := store.CheckACLs(t.Context(), closing, true); !strings.Contains(fmt.Sprint(err), "knows this daemon as sasl:keeper") {
			t.Errorf("a superACL that is not the daemon's gave %v", err)
		}
		wantACLs(t, map[string]string{"/open/storms/t": "sasl:keeper=31 sasl:typo=31"})
	})
}

func TestSecurityOfAKerberizedZooKeeper(t *testing.T) {
	fixture.Slow(t, "test-security")
	zookeeper := fixture.ZooKeeper(t)
	fixture.NeedKDC(t)
	fixture.Sandbox(t, func() {
		kdc := fixture.StartRealm(t, fixture.Realm, "127.0.0.1:8888", "zk/localhost", "other/localhost", "storm/localhost", "alice")
		kdc.Admin("modprinc", "-maxlife", "8 seconds", "-maxrenewlife", "1 hour", "storm/localhost")
		kdc.Admin("modprinc", "-maxrenewlife", "1 hour", "krbtgt/"+fixture.Realm)
		text, err := os.ReadFile(kdc.Config)
		fixture.Check(t, err)
		strict := fixture.WriteFile(t, t.TempDir()+"/krb5.conf", strings.Replace(string(text), "[realms]", "clockskew = 2\n[realms]", 1))
		data := t.TempDir()
		start := func() *fixture.Process {
			// This server hangs up on a client that sends any request before it has logged in.
			return startSASLZooKeeper(t, zookeeper, data, keytabSection(kdc, "Server", "zk/localhost", "zk"), strict, "sessionRequireClientSASLAuth=true")
		}
		server := start()

		// Red Hat's krb5.conf leaves the realm to the files that it includes.
		includes := t.TempDir()
		fixture.WriteFile(t, includes+"/realm.conf", string(text))
		krb5 := fixture.WriteFile(t, t.TempDir()+"/krb5.conf", "includedir "+includes+"\n")
		with := func(section, options string) conf.Config {
			return conf.ForDaemon(conf.Config{
				conf.ZooKeeperServers.Name: "127.0.0.1", conf.ZooKeeperSuperACL.Name: "sasl:storm",
				"nimbus.childopts": "-Xmx1g " + loginProperty + writeJAAS(t, section) + " -Djava.security.krb5.conf=" + krb5 + " " + options,
			}, "nimbus")
		}
		const service = "-Dzookeeper.sasl.client.username=zk"
		byKeytab := keytabSection(kdc, "Client", "storm/localhost", "zookeeper")
		storetest.Run(t, func(t *testing.T) conf.Config {
			return conf.Merge(with(byKeytab, service), conf.Config{conf.ZooKeeperRoot.Name: t.Name()})
		})
		wantNoStore(t, with(byKeytab, ""), "no Kerberos ticket for zookeeper/localhost: the KDC does not know the server")
		wantNoStore(t, with(byKeytab, "-Dzookeeper.server.principal=other/localhost"), "refuses it; check that ZooKeeper has a current keytab")
		wantNoStore(t, with(byKeytab, service+" -Dzookeeper.server.realm=ELSE.TEST"), "cannot pass from GALE.TEST to ELSE.TEST")

		kinit := func(cache string) {
			fixture.Run(t, kdc.Command("kinit", "-r", "1h", "-c", cache, "-k", "-t", kdc.Keytab("storm"), "storm/localhost"))
		}
		renewed, left := t.TempDir()+"/cache", t.TempDir()+"/cache"
		kinit(renewed)
		byCache := fmt.Sprintf("Own { com.sun.security.auth.module.Krb5LoginModule required useTicketCache=true ticketCache=%q; };", renewed)
		stores := []store.Store{
			storetest.Open(t, with(byKeytab, service)),
			storetest.Open(t, with(byCache, "-Dzookeeper.sasl.clientconfig=Own -Dzookeeper.server.principal=zk/localhost@"+fixture.Realm)),
		}
		fixture.Check(t, stores[0].Announce(t.Context(), "/up/a", nil))
		wantNoStore(t, with(keytabSection(kdc, "Client", "alice", "zookeeper"), service), "does not admit this process")

		// Two lifetimes of a ticket pass, and then every client must log in again.
		for range 2 {
			kinit(left)
			fixture.Until(t, "a ticket has expired", func() bool { return exec.Command("klist", "-s", left).Run() != nil })
		}
		server.Kill()
		start()
		for _, s := range stores {
			storetest.Await(t, s, "/up", "a")
			fixture.Check(t, s.Put(t.Context(), "/later", nil))
		}
	})
}

// TestTakeoverOfAKerberizedCluster has the files of a cluster that Ambari has secured.
func TestTakeoverOfAKerberizedCluster(t *testing.T) {
	fixture.Slow(t, "test-takeovers")
	gale, zookeeper, install := fixture.Gale(t), fixture.OlderZooKeeper(t), fixture.InstallStorm(t)
	fixture.NeedKDC(t)
	fixture.Sandbox(t, func() {
		kdc := fixture.StartRealm(t, fixture.Realm, "127.0.0.1:8888", "zookeeper/localhost", "nimbus/localhost", "storm")
		t.Setenv("KRB5_CONFIG", kdc.Config)
		file := writeJAAS(t, keytabSection(kdc, "StormServer", "nimbus/localhost", "nimbus"), keytabSection(kdc, "StormClient", "storm", "nimbus"),
			keytabSection(kdc, "Client", "storm", "zookeeper"))
		m := newMigration(t, gale, install, "2.8.3", strings.NewReplacer("FILE", file, "AUTH.", authPackage).Replace(`
java.security.auth.login.config: FILE
nimbus.childopts: -Xmx1024m -Djava.security.auth.login.config=FILE
supervisor.childopts: -Xmx256m -Djava.security.auth.login.config=FILE
storm.zookeeper.superACL: sasl:storm
storm.thrift.transport: AUTH.kerberos.KerberosSaslTransportPlugin
storm.principal.tolocal: AUTH.KerberosPrincipalToLocal
nimbus.authorizer: AUTH.authorizer.SimpleACLAuthorizer
supervisor.authorizer: AUTH.authorizer.SupervisorSimpleACLAuthorizer
nimbus.admins: [storm]
nimbus.supervisor.users: [storm]
`))
		t.Setenv("JAVA_TOOL_OPTIONS", os.Getenv("JAVA_TOOL_OPTIONS")+" -Djava.security.krb5.conf="+kdc.Config)
		m.storm.AddOptions(loginProperty + file)
		cfg, err := conf.ReadFile(m.home + "/conf/storm.yaml")
		fixture.Check(t, err)
		m.nimbus = nimbusclient.New(cfg)
		defer m.nimbus.Close()
		startSASLZooKeeper(t, zookeeper, t.TempDir(), keytabSection(kdc, "Server", "zookeeper/localhost", "zookeeper"), kdc.Config)

		wantAgreement := func() {
			const refusal = "nimbus would not start: .*storm.zookeeper.superACL must be"
			m.wantRefusal(refusal, "migrate", "check", "-c", "storm.zookeeper.superACL=")
			m.wantRefusal(refusal, "conf", "check", "--daemon", "nimbus", "-c", "storm.zookeeper.superACL=")
			m.wantRefusal("storm.zookeeper.superACL must be", "nimbus", "-c", "storm.zookeeper.superACL=", "-c", "nimbus.thrift.port=7627", "-c", "storm.local.dir=refused")
		}
		inspect := func() {
			id := m.info("later").ID
			const daemons, workers = "sasl:storm=31", ` digest:\S+=`
			wantACLs(t, map[string]string{
				"/storm": daemons, "/storm/storms": daemons, "/storm/gale": daemons, "/storm/secretkeys/NIMBUS/" + id: daemons,
				"/storm/storms/" + id: daemons + workers + "1", "/storm/workerbeats/" + id: daemons + workers + "31",
			})
			m.want("", "conf", "check", "--daemon", "nimbus", "--daemon", "supervisor")
			m.want(id, "heartbeats", "list", "/workerbeats")
			m.want(id, "admin", "print_assignment")
		}
		// Without the fix-up, Storm's Nimbus refuses to start if any ACL is not the one that it expects. Storm itself creates
		// /credentials with another, which gale must have corrected by then.
		forbidFixUp := func() { m.storm.AddOptions("-Dstorm.options=storm.nimbus.zookeeper.acls.fixup=false") }
		m.run(m.runStorm, m.prepare, wantAgreement, m.replaceNimbus, inspect, m.replaceSupervisor, forbidFixUp, m.handBack)
	})
}
