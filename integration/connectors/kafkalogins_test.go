package connectors

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.uber.org/goleak"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

const (
	kdcAddr                                           = "127.0.0.1:8888"
	kerberosKafkaAddr, oauthKafkaAddr, scramKafkaAddr = "localhost:9095", "127.0.0.1:9096", "127.0.0.1:9097"
	// loginLife is the lifetime of a ticket or a token. Servers accept one for serverSkew longer.
	loginLife, serverSkew = 6 * time.Second, 3 * time.Second
)

// startShortLivedKDC gives gale tickets of loginLife, and makes the JVMs that start from now on refuse older ones.
func startShortLivedKDC(t *testing.T, services ...string) *fixture.KDC {
	kdc := fixture.StartRealm(t, fixture.Realm, kdcAddr, append(services, "gale")...)
	kdc.Admin("modprinc", "-maxlife", fmt.Sprint(loginLife.Seconds(), " seconds"), "gale")
	text, err := os.ReadFile(kdc.Config)
	fixture.Check(t, err)
	strict := strings.Replace(string(text), "[realms]", fmt.Sprintf("clockskew = %v\n[realms]", serverSkew.Seconds()), 1)
	t.Setenv("JAVA_TOOL_OPTIONS", "-Djava.security.krb5.conf="+fixture.WriteFile(t, filepath.Join(kdc.Dir, "java.conf"), strict))
	return kdc
}

// loginSettings add a listener for each mechanism. A connection must log in again every few seconds, or when its token expires.
func loginSettings(kdc *fixture.KDC, provider *fixture.Provider) []string {
	return []string{
		fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROLLER://127.0.0.1:9093,SASL_SSL://%s,KERBEROS://%s,OAUTH://%s,SCRAM://%s",
			fixture.KafkaAddr, fixture.SecureKafkaAddr, kerberosKafkaAddr, oauthKafkaAddr, scramKafkaAddr),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,KERBEROS:SASL_PLAINTEXT,OAUTH:SASL_SSL,SCRAM:SASL_PLAINTEXT",
		"connections.max.reauth.ms=60000",
		"listener.name.kerberos.gssapi.connections.max.reauth.ms=4000",
		"listener.name.kerberos.sasl.enabled.mechanisms=GSSAPI",
		"sasl.kerberos.service.name=kafka",
		fmt.Sprintf(`listener.name.kerberos.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab=%q principal="kafka/localhost@%s";`,
			kdc.Keytab("kafka"), fixture.Realm),
		"listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER",
		`listener.name.oauth.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		"listener.name.oauth.oauthbearer.sasl.server.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler",
		"sasl.oauthbearer.jwks.endpoint.url=" + provider.KeysURL,
		"sasl.oauthbearer.expected.audience=kafka",
		"sasl.oauthbearer.expected.issuer=" + fixture.Issuer,
		"sasl.oauthbearer.clock.skew.seconds=1",
		"listener.name.scram.sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.scram.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"listener.name.scram.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
	}
}

func TestConnectorKafkaLogins(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	fixture.NeedKDC(t)
	for version, provide := range map[string]func(testing.TB) fixture.Java{"3.9": fixture.Kafka3, "4.4": fixture.Kafka} {
		t.Run(version, func(t *testing.T) {
			classes, gale := provide(t), fixture.Gale(t)
			fixture.Sandbox(t, func() {
				b := broker{t: t, id: fixture.NewIdentity(t)}
				kdc, provider := startShortLivedKDC(t, "kafka/localhost", "other/localhost"), fixture.StartProvider(t, b.id, loginLife)
				t.Setenv("JAVA_TOOL_OPTIONS", os.Getenv("JAVA_TOOL_OPTIONS")+" -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+provider.KeysURL)
				b.Server = fixture.StartKafka(t, classes, b.id, loginSettings(kdc, provider)...)
				b.connect()
				b.create("refused", 1, nil)
				b.run("Kerberos", func(b broker) { b.kerberos(kdc) })
				b.run("client credentials", func(b broker) { b.clientCredentials(provider) })
				b.run("token file", func(b broker) { b.tokenFile(provider) })
				b.run("SCRAM", broker.scram)
				b.run("by name", func(b broker) { b.loginsByName(gale, kdc, provider) })
			})
		})
	}
}

// outage takes away what a login needs. The topology must then report an error that matches wantError.
type outage struct {
	begin, end func()
	wantError  string
}

// runThroughExpiry copies a topic for longer than the first login is valid, and then through an outage. No task may crash.
func (b broker) runThroughExpiry(name string, cluster kafka.Cluster, exactlyOnce bool, away outage) {
	t, in, out := b.t, name+"-in", name+"-out"
	b.create(in, 1, nil)
	b.create(out, 1, nil)
	top := topology.New()
	if exactlyOnce {
		top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 300)
	}
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: cluster, Topics: []string{in}, Group: name})
	kafka.AddSink(top, "store", kafka.Sink{Cluster: cluster, Topic: out, Value: "value"}).From("in", topology.Shuffle())

	const sustain, fail, resume = 0, 1, 2
	log := &logWatcher{TB: t, pattern: regexp.MustCompile(`level=(WARN|ERROR).*` + away.wantError)}
	counts, phase, sent := b.recordCounter(out), sustain, 0
	var firstAt time.Time
	send := func() {
		b.put(in, sent, sent+10, number)
		sent += 10
	}
	r := workertest.Run(log, top, workertest.Timeout(runTimeout), workertest.Until(func() bool {
		caughtUp := len(counts()) == sent
		if firstAt.IsZero() && caughtUp && sent > 0 {
			firstAt = time.Now()
		}
		switch {
		case phase == sustain && caughtUp && !firstAt.IsZero() && time.Since(firstAt) > loginLife+serverSkew:
			log.matched.Store(false)
			away.begin()
			phase = fail
		case phase == fail && log.matched.Load():
			send()
			away.end()
			phase = resume
		case phase != resume && caughtUp:
			send()
		}
		return phase == resume && len(counts()) == sent && b.committed(name) == int64(sent)
	}))
	written := counts()
	for n := range sent {
		if times := written[number(n)]; times == 0 || exactlyOnce && times > 1 {
			t.Fatalf("%d was written %d times; the errors are %q", n, times, r.Errors)
		}
	}
	// Each JWT begins with eyJ.
	if all := strings.Join(r.Errors, "\n"); len(r.DeadLetters) > 0 || strings.Contains(all, "s3cret") || strings.Contains(all, "eyJ") {
		t.Errorf("%d records are diverted, and the errors are %s", len(r.DeadLetters), all)
	}
	wantNoLoginRuns(t)
}

// wantNoLoginRuns waits for the goroutines of the connectors and of their libraries for logins.
func wantNoLoginRuns(t *testing.T) {
	t.Helper()
	fixture.Until(t, "no goroutine of a login is left", func() bool {
		return !regexp.MustCompile(`gokrb5|oauth2|gale/connector/`).MatchString(fmt.Sprint(goleak.Find()))
	})
}

func (b broker) wantRefused(why string, cluster kafka.Cluster) {
	b.t.Helper()
	wantRefused(b.t, why, func(top *topology.Topology) *topology.BoltSpec {
		return kafka.AddSink(top, "store", kafka.Sink{Cluster: cluster, Topic: "refused"})
	})
}

func (b broker) kerberos(kdc *fixture.KDC) {
	login := &connector.Kerberos{Principal: "gale", Keytab: kdc.Keytab("gale"), Config: kdc.Config}
	cluster := kafka.Cluster{Brokers: []string{kerberosKafkaAddr}, Kerberos: login}
	// The warning while the old ticket still holds begins otherwise.
	b.runThroughExpiry("kerberos", cluster, false, outage{func() { kdc.Kill() }, kdc.Restart, `="gale@GALE.TEST cannot log in by Kerberos: no KDC answers`})
	b.runThroughExpiry("kerberos-once", cluster, true, outage{func() { kdc.Kill() }, kdc.Restart, `="gale@GALE.TEST cannot log in by Kerberos: no KDC answers`})
	// The KDC has a new key before the worker's keytab does.
	b.runThroughExpiry("kerberos-rotated", cluster, true, outage{
		func() { kdc.Admin("cpw", "-randkey", "gale") },
		func() { kdc.Admin("ktadd", "-norandkey", "-k", login.Keytab, "gale") },
		`="gale@GALE.TEST cannot log in by Kerberos: the keytab or the password is wrong`,
	})

	login.Service = "other"
	b.wantRefused("refuses the login by GSSAPI; check kerberos.service", cluster)
	login.Service, cluster.Brokers = "kafka/localhost", []string{scramKafkaAddr}
	b.wantRefused("takes no login by GSSAPI at port 9097", cluster)
}

func (b broker) oauthCluster(o *kafka.OAuth) kafka.Cluster {
	return kafka.Cluster{Brokers: []string{oauthKafkaAddr}, TLS: &connector.TLS{CA: b.id.Certificate}, OAuth: o}
}

func (b broker) clientCredentials(provider *fixture.Provider) {
	o := &kafka.OAuth{
		TokenURL: provider.TokenURL, ClientID: "gale", ClientSecret: password, Scope: "write", TLS: &connector.TLS{CA: b.id.Certificate},
		Parameters: map[string]string{"audience": "kafka"}, Extensions: map[string]string{"logicalCluster": "lkc-1", "identityPoolId": "pool-1"},
	}
	down := outage{func() { provider.Down.Store(true) }, func() { provider.Down.Store(false) }, `="https\S+ gives gale no OAuth token, and answers 503; check that the provider runs`}
	b.runThroughExpiry("oauth", b.oauthCluster(o), false, down)
	before, began := provider.Issued.Load(), time.Now()
	b.runThroughExpiry("oauth-once", b.oauthCluster(o), true, down)
	// Each of two tasks needs a token for each half of a life, however many clients it has.
	if issued, most := provider.Issued.Load()-before, 2*int64(1+time.Since(began)/(loginLife/2)); issued < 4 || issued > most {
		b.t.Errorf("%d tokens were issued, and not 4 to %d", issued, most)
	}

	o.Parameters = map[string]string{"audience": "another"}
	b.wantRefused("refuses the login by OAUTHBEARER; check the token's.*invalid_token", b.oauthCluster(o))
	o.ClientSecret = wrongPassword
	b.wantRefused("answers 401 invalid_client bad secret [*]+; check", b.oauthCluster(o))
	o.TLS = nil
	b.wantRefused("certificate.*oauth.tls", b.oauthCluster(o))
}

func (b broker) tokenFile(provider *fixture.Provider) {
	path := filepath.Join(b.t.TempDir(), "token")
	// keepFresh stands for an agent that replaces the file.
	keepFresh := func() (stop func()) {
		done, ticks := make(chan struct{}), time.Tick(time.Second)
		go func() {
			for {
				err := os.WriteFile(path+".new", []byte(provider.Token("kafka")+"\r\n"), 0o600)
				if err != nil || os.Rename(path+".new", path) != nil {
					b.t.Error("cannot write the token")
				}
				select {
				case <-ticks:
				case done <- struct{}{}:
					return
				}
			}
		}()
		return func() { <-done }
	}
	stop := keepFresh()
	b.runThroughExpiry("token", b.oauthCluster(&kafka.OAuth{Token: connector.Secret("file:" + path)}), false,
		outage{func() { stop() }, func() { stop = keepFresh() }, "refuses the login by OAUTHBEARER"})
	stop()
}

func (b broker) scram() {
	for name, mechanism := range map[string]kadm.ScramMechanism{"SCRAM-SHA-256": kadm.ScramSha256, "SCRAM-SHA-512": kadm.ScramSha512} {
		altered, err := b.admin.AlterUserSCRAMs(b.t.Context(), nil, []kadm.UpsertSCRAM{{User: "gale", Mechanism: mechanism, Iterations: 4096, Password: fixture.Password}})
		fixture.Check(b.t, err)
		fixture.Check(b.t, altered.Error())
		b.create(name, 1, nil)
		cluster := kafka.Cluster{Brokers: []string{scramKafkaAddr}, User: "gale", Password: password, Mechanism: name}
		storeNumbers(b.t, numbers{end: 10}, func(top *topology.Topology) *topology.BoltSpec {
			return kafka.AddSink(top, "store", kafka.Sink{Cluster: cluster, Topic: name})
		})
		counts := b.recordCounter(name)
		b.Until("the records are there", func() bool { return len(counts()) == 10 })
		cluster.Password = wrongPassword
		b.wantRefused("refuses the login by "+name+"; check user and password", cluster)
	}
}

func (b broker) loginsByName(gale string, kdc *fixture.KDC, provider *fixture.Provider) {
	b.create("named-in", 1, nil)
	b.create("named-out", 1, nil)
	b.put("named-in", 0, 20, number)
	b.t.Setenv("KRB5_CONFIG", kdc.Config)
	submitFlux(b.t, gale, fmt.Sprintf(`
spouts: [{id: in, className: gale.connector.kafka, constructorArgs: [{brokers: [%q], topics: [named-in], group: named, kerberos: {principal: gale, keytab: %q}}]}]
bolts:
  - id: out
    className: gale.connector.kafka
    constructorArgs:
      - {brokers: [%q], tls: {ca: %q}, topic: named-out, value: value, oauth: {token_url: %q, tls: {ca: %[4]q},
          client_id: gale, client_secret: "env:PASSWORD", scope: write, parameters: {audience: kafka}, extensions: {logicalCluster: lkc-1}}}
streams: [{from: in, to: out, grouping: {type: SHUFFLE}}]`, kerberosKafkaAddr, kdc.Keytab("gale"), oauthKafkaAddr, b.id.Certificate, provider.TokenURL))
	counts := b.recordCounter("named-out")
	b.Until("the topic is copied", func() bool { return len(counts()) == 20 })
}
