package jvm

import (
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
)

const daemonsSecret = "known-only-to-daemons"

// TestSecurityOfAWholeCluster closes a cluster that was open, and runs a native and a Java topology on it.
func TestSecurityOfAWholeCluster(t *testing.T) {
	fixture.Slow(t, "test-security")
	for _, name := range []string{"kerberos", "tls"} {
		t.Run(name, func(t *testing.T) {
			gale, runtimes, classes := fixture.Gale(t), installed(t), fixture.StormWorker(t)
			zookeeper, stores := fixture.ZooKeeper(t), fixture.KeyStores(t)
			fixture.NeedKDC(t)
			fixture.Need(t, "curl")
			fixture.Sandbox(t, func() {
				w, jar := loginMethodOf(t, name, stores), buildJar(t, classes, "org.apache.storm", "Numbers.java")
				fixture.StartZooKeeper(t, zookeeper, t.TempDir(), "secureClientPort=2281", "serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
					"ssl.keyStore.location="+stores+"/host.jks", "ssl.keyStore.password="+fixture.Password,
					"ssl.trustStore.location="+stores+"/trust.jks", "ssl.trustStore.password="+fixture.Password)
				web := webLoginOf(t, name, stores)
				shared := web.clients + "gale.runtime.dir: " + runtimes + "\n"
				alice, bob := w.user(t, gale, classes, "alice", shared), w.user(t, gale, classes, "bob", shared)
				daemons := w.user(t, gale, classes, "storm", quickSettings+shared+web.servers+storesOf("storm.zookeeper.ssl", stores, "host.jks", "trust.jks")+
					"storm.zookeeper.ssl.enable: true\nstorm.zookeeper.port: 2281\nstorm.messaging.netty.authentication: true\n")
				t.Cleanup(func() { logWorkers(t, daemons.home+"/logs") })
				cfg, err := conf.ReadFile(alice.home + "/conf/storm.yaml")
				fixture.Check(t, err)
				alice.nimbus = nimbusclient.New(cfg)
				defer alice.nimbus.Close()

				open := daemons.start("nimbus")
				open.UntilPrinted("leading")
				alice.want("", "jar", jar, "Numbers", alice.results, "shell:1", "-c", "gale.runtime=native")
				if closed := nodesClosedToStrangers(t, "/storm/gale"); len(closed) > 0 {
					t.Fatalf("without the keys, these are closed: %v", closed)
				}
				open.Signal(syscall.SIGTERM)
				fixture.Check(t, open.Wait())

				fixture.WriteFile(t, daemons.home+"/conf/storm-cluster-auth.yaml", "storm.zookeeper.auth.scheme: digest\nstorm.zookeeper.auth.payload: storm:"+daemonsSecret)
				var running []*fixture.Process
				for _, daemon := range []string{"nimbus", "supervisor", "ui", "logviewer"} {
					running = append(running, daemons.start(daemon))
				}
				alice.untilScriptRunsUnder("shell", "gale")
				alice.want("", "jar", jar, "Numbers", alice.results, "java:2", "-c", "gale.runtime=storm@2.8.3")
				alice.untilCounted("java", "counter")
				alice.untilPrints("the sink says hello", "get-errors", "java")

				id := alice.info("java").ID
				nodes := []string{"/storm/gale", "/storm/secretkeys", "/storm/storms/" + id, "/storm/workerbeats/" + id, "/storm/errors/" + id + "/sink", "/storm/credentials/" + alice.info("shell").ID}
				if closed := nodesClosedToStrangers(t, nodes...); len(closed) != len(nodes) {
					t.Errorf("of %v, only these are closed: %v", nodes, closed)
				}

				for _, c := range []struct{ user, path, want string }{
					{"", "/api/v1/topology/summary", "401$"}, {"bob", "/api/v1/topology/summary", `"java".*200$`}, {"bob", "/api/v1/topology/" + id, "403$"},
					{"alice", "/api/v1/topology/" + id, `"storm.zookeeper.topology.auth.payload":"\*{5}".*200$`},
					{"alice", "/api/v1/topology/" + alice.info("shell").ID, `"gale.transport.secret":"\*{5}".*200$`},
				} {
					alice.match(web.get(c.user, c.path), c.want)
				}
				alice.want("Launching worker for java", "logs", "java", "-n", "1000")
				bob.wantRefusal("not authorized", "logs", "java")

				for _, p := range running {
					if output := p.Output(); strings.Contains(output, daemonsSecret) || strings.Contains(output, "open beyond loopback") != (name == "tls" && p == running[1]) {
						t.Errorf("a daemon has logged:\n%s", output)
					}
				}
				if out, err := fixture.Try(t, exec.Command("grep", "-rl", "--devices=skip", "--exclude-dir=conf", daemonsSecret, daemons.home)); err == nil {
					t.Errorf("the daemons' secret is in %s", out)
				}
			})
		})
	}
}

// A webLogin is how a loginMethod works over HTTP.
type webLogin struct {
	// These are parts of storm.yaml.
	servers, clients string
	// get returns curl's reply from the UI, and then its status.
	get func(user, path string) string
}

func webLoginOf(t *testing.T, method, stores string) webLogin {
	curl := func(args ...string) *exec.Cmd {
		return exec.Command("curl", append([]string{"-sS", "--noproxy", "*", "-w", "%{http_code}"}, args...)...)
	}
	if method == "kerberos" {
		realm := filepath.Dir(os.Getenv("KRB5_CONFIG"))
		return webLogin{
			servers: "ui.filter: org.apache.hadoop.security.authentication.server.AuthenticationFilter\n" +
				"ui.filter.params: {type: kerberos, kerberos.principal: HTTP/_HOST, kerberos.keytab: " + realm + "/HTTP.keytab}\n",
			get: func(user, path string) string {
				cache, cmd := t.TempDir()+"/cache", curl("--negotiate", "-u", ":", "http://localhost:8080"+path)
				cmd.Env = append(os.Environ(), "KRB5CCNAME="+cache)
				if user != "" {
					fixture.Run(t, exec.Command("kinit", "-c", cache, "-k", "-t", realm+"/"+user+".keytab", user))
				}
				return fixture.Run(t, cmd)
			},
		}
	}
	bobs := t.TempDir() + "/bob.p12"
	fixture.Run(t, exec.Command("keytool", "-importkeystore", "-srckeystore", stores+"/bob.jks", "-srcstorepass", fixture.Password, "-destkeystore", bobs, "-deststorepass", fixture.Password))
	return webLogin{
		servers: storesOf("ui.https", stores, "host.jks", "trust.jks") + storesOf("logviewer.https", stores, "host.jks", "trust.jks") +
			"ui.https.port: 8443\nui.https.want.client.auth: true\nlogviewer.https.need.client.auth: true\n",
		clients: "logviewer.https.port: 8444\n",
		get: func(user, path string) string {
			args := []string{"--cacert", stores + "/host.jks.pem", "https://localhost:8443" + path}
			if store := map[string]string{"alice": stores + "/alice.p12", "bob": bobs}[user]; store != "" {
				args = append(args, "--cert-type", "P12", "--cert", store+":"+fixture.Password)
			}
			return fixture.Run(t, curl(args...))
		},
	}
}

// nodesClosedToStrangers asks at the plain port, with no login.
func nodesClosedToStrangers(t *testing.T, paths ...string) (closed []string) {
	conn, _, err := zk.Connect([]string{fixture.ZooKeeperAddr}, 10*time.Second, zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, 0)))
	fixture.Check(t, err)
	defer conn.Close()
	for _, path := range paths {
		if _, _, err := conn.Get(path); errors.Is(err, zk.ErrNoAuth) {
			closed = append(closed, path)
		} else {
			fixture.Check(t, err)
		}
	}
	return closed
}
