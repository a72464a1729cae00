package jvm

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

const authPackage = "org.apache.storm.security.auth."

// A loginMethod is one kind of login, as the text of storm.yaml.
type loginMethod struct {
	name string
	// cluster is the configuration that everyone has. as returns what is added for alice, bob, a stranger or the daemons.
	cluster string
	as      func(user string) string
	// alice is the owner that her topologies get, and daemon is who the daemons are.
	alice, daemon string
	// refusal is what gale's client says to a stranger.
	refusal string
}

func jaasFile(t *testing.T, text string) string {
	return "java.security.auth.login.config: " + fixture.WriteFile(t, t.TempDir()+"/jaas.conf", text) + "\n"
}

func storesOf(prefix, dir, own, trusted string) string {
	return strings.NewReplacer("P", prefix, "D", dir, "O", own, "T", trusted, "W", fixture.Password).Replace(
		"P.keystore.path: D/O\nP.keystore.password: W\nP.truststore.path: D/T\nP.truststore.password: W\n")
}

// loginMethodOf needs a sandbox.
func loginMethodOf(t *testing.T, name, stores string) loginMethod {
	w := loginMethod{name: name, alice: "alice", daemon: "storm"}
	switch name {
	case "plain", "digest":
		// Storm's client sends one password with PLAIN.
		password, class := "password", "plain.PlainSaslTransportPlugin"
		if name == "digest" {
			password, class = `é \"x\"`, "digest.DigestSaslTransportPlugin"
		}
		w.cluster, w.refusal = "storm.thrift.transport: "+authPackage+class+"\n", "login is refused"
		w.as = func(user string) string {
			return jaasFile(t, fmt.Sprintf(`StormServer { a.DigestLoginModule required user_storm="%s" user_alice="%[1]s" user_bob="%[1]s"; };
				StormClient { a.DigestLoginModule required username=%q password="%[1]s"; };`, password, user))
		}
	case "kerberos":
		realm := fixture.StartKDC(t, "storm/localhost", "HTTP/localhost", "alice", "bob")
		w.cluster = "storm.thrift.transport: " + authPackage + "kerberos.KerberosSaslTransportPlugin\nstorm.principal.tolocal: " + authPackage + "KerberosPrincipalToLocal\n"
		w.refusal = "has no key of alice"
		section := func(name, principal, keytab string) string {
			return fmt.Sprintf(`%s { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true
				keyTab="%s/%s.keytab" principal="%s@%s" serviceName="storm"; };`, name, realm, keytab, principal, fixture.Realm)
		}
		w.as = func(user string) string {
			switch user {
			case "storm":
				return jaasFile(t, section("StormServer", "storm/localhost", user)+section("StormClient", "storm/localhost", user))
			case "stranger":
				return jaasFile(t, section("StormClient", "alice", "bob"))
			case "bob":
				fixture.Run(t, exec.Command("kinit", "-k", "-t", realm+"/bob.keytab", "bob"))
				return jaasFile(t, `StormClient { com.sun.security.auth.module.Krb5LoginModule required useTicketCache=true serviceName="storm"; };`)
			}
			return jaasFile(t, section("StormClient", user, user))
		}
	case "tls":
		w.cluster = "nimbus.thrift.tls.port: 6067\nnimbus.thrift.tls.server.only: true\nnimbus.thrift.client.use.tls: true\n"
		w.alice, w.daemon, w.refusal = fixture.AlicesSubject, "CN=localhost", "certificate|reset|broken pipe|EOF"
		w.as = func(user string) string {
			text := storesOf("nimbus.thrift.tls.client", stores, map[string]string{"storm": "host.jks", "alice": "alice.p12", "bob": "bob.jks", "stranger": "stranger.p12"}[user], "trust.p12")
			if user == "storm" {
				text += storesOf("nimbus.thrift.tls.server", stores, "host.jks", "trust.jks")
			}
			return text
		}
	}
	w.cluster += fmt.Sprintf("nimbus.authorizer: %sauthorizer.SimpleACLAuthorizer\nnimbus.admins: [%q]\nstorm.nimbus.retry.times: 0\n", authPackage, w.daemon)
	return w
}

// A user has a storm.yaml of their own.
type user struct {
	*installation
	name    string
	classes fixture.Java
}

func (w loginMethod) user(t *testing.T, gale string, classes fixture.Java, name, more string) user {
	home := t.TempDir()
	fixture.WriteFile(t, home+"/conf/storm.yaml", "nimbus.seeds: [localhost]\nstorm.local.hostname: localhost\n"+w.cluster+w.as(name)+more)
	return user{newInstallation(t, gale, home), name, classes}
}

// stock returns a JVM with Storm's classes and the user's configuration.
func (u user) stock(jar string, args ...string) *exec.Cmd {
	options := []string{"-Xmx128m", "-Duser.name=" + u.name, "-Dstorm.jar=" + jar, "-Djava.security.krb5.conf=" + os.Getenv("KRB5_CONFIG")}
	return u.classes.With(u.home + "/conf").With(jar).Command(append(options, args...)...)
}

func TestStormsClientLogsIn(t *testing.T) {
	for _, name := range []string{"plain", "digest", "kerberos", "tls"} {
		t.Run(name, func(t *testing.T) {
			gale, classes, stores := fixture.Gale(t), fixture.Storm(t), fixture.KeyStores(t)
			fixture.NeedKDC(t)
			fixture.Sandbox(t, func() {
				w, jar := loginMethodOf(t, name, stores), buildJar(t, classes, "org.apache.storm", "Numbers.java")
				as := func(name string) user { return w.user(t, gale, classes, name, "") }
				daemons, alice, bob := as("storm"), as("alice"), as("bob")
				nimbus := daemons.start("nimbus", "-c", "gale.store.file=db")
				nimbus.UntilPrinted("leading")

				fixture.Run(t, alice.stock(jar, "Numbers", alice.results, "shell:1"))
				bob.want(`shell +ACTIVE.*`+regexp.QuoteMeta(w.alice), "list")
				refusal, _ := fixture.Try(t, bob.stock(jar, "org.apache.storm.command.KillTopology", "shell"))
				bob.match(refusal, `AuthorizationException.*bob.* is not authorized to call killTopology`)
				as("stranger").wantRefusal(w.refusal, "list")
				if name != "tls" {
					alice.wantRefusal("the server wants a login", "list", "-c", "storm.thrift.transport=SimpleTransportPlugin")
				}
				alice.want("", "kill", "shell", "-w", "0")
				if output := nimbus.Output(); strings.Contains(output, "open beyond loopback") || !strings.Contains(output, "access denied") {
					t.Errorf("Nimbus has logged:\n%s", output)
				}
			})
		})
	}
}

func TestSecurityOfStormsNimbusAdmitsGalesClient(t *testing.T) {
	fixture.Slow(t, "test-security")
	// Its TLS port fails on every call under Java 17, in SSLSession.getPeerCertificateChain.
	for _, name := range []string{"plain", "digest", "kerberos"} {
		t.Run(name, func(t *testing.T) {
			gale, install, zookeeper, stores := fixture.Gale(t), fixture.InstallStorm(t), fixture.ZooKeeper(t), fixture.KeyStores(t)
			fixture.NeedKDC(t)
			fixture.Sandbox(t, func() {
				w, jar := loginMethodOf(t, name, stores), buildJar(t, install.Daemons, "org.apache.storm", "Numbers.java")
				alice, bob := w.user(t, gale, install.Daemons, "alice", ""), w.user(t, gale, install.Daemons, "bob", "")
				fixture.StartZooKeeper(t, zookeeper, t.TempDir())
				fixture.LayOutStorm(t, install, quickSettings+w.cluster+w.as("storm")).StartStormNimbus(t, "-Djava.security.krb5.conf="+os.Getenv("KRB5_CONFIG"))
				bob.untilPrints("No topologies", "list")
				fixture.Run(t, alice.stock(jar, "Numbers", alice.results, "shell:1"))
				bob.want(`shell +ACTIVE.*`+regexp.QuoteMeta(w.alice), "list")
				bob.wantRefusal("not authorized", "kill", "shell")
				alice.want("", "kill", "shell")
			})
		})
	}
}
