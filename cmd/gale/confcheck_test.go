package main

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
)

func TestCheckFailsWhereADaemonWould(t *testing.T) {
	startFakeNimbus(t)
	home := t.TempDir()
	t.Setenv("STORM_HOME", home)
	jaas := "java.security.auth.login.config: " + writeFile(t, t.TempDir()+"/login.conf", `
StormServer { a.DigestLoginModule required user_daemon="first-secret"; };
Client { a.DigestLoginModule required username="keeper" password="second-secret"; };`) + "\n"
	private := "storm.zookeeper.auth.scheme: digest\nstorm.zookeeper.auth.payload: a:b\n"
	for _, c := range []struct{ yaml, flags, want string }{
		{jaas, "", "nimbus would not start: the section Client of"},
		{jaas, "", "nimbus, supervisor would not start"},
		{jaas, "--daemon ui", ""},
		{jaas + private, "", ""},
		{jaas + private + "ui.filter: basic", "", "ui would not start: ui.filter is basic, and passwords would cross the network"},
		{jaas + private + "ui.filter: basic\ngale.bind.host: 127.0.0.1", "", ""},
		{"nimbus.thrift.tls.port: 6443", "", "nimbus would not start"},
		{"storm.zookeeper.ssl.enable: true\nstorm.zookeeper.ssl.truststore.path: /absent.jks", "--daemon supervisor", "supervisor would not start"},
		{"drpc.https.need.client.auth: true", "", "drpc would not start"},
		{"", "--daemon nimbs", "--daemon takes one of nimbus,"},
	} {
		var out strings.Builder
		err := run(t.Context(), append([]string{"conf", "check", writeFile(t, t.TempDir()+"/storm.yaml", c.yaml)}, strings.Fields(c.flags)...), &out, &out)
		if got := fmt.Sprint(out.String(), err); (err == nil) != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "-secret") {
			t.Errorf("%s %s: got %s, want %q", c.yaml, c.flags, got, c.want)
		}
	}
	if written, _ := os.ReadDir(home); len(written) > 0 {
		t.Errorf("the check has written %v", written)
	}
}

func TestADaemonNamesThePluginsThatItDoesNotRun(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	startFakeNimbus(t)
	home := t.TempDir()
	t.Setenv("STORM_HOME", home)
	// The second key stops Nimbus before it binds a port.
	writeFile(t, home+"/conf/storm.yaml", "nimbus.topology.action.notifier.plugin.class: a.Notifier\nnimbus.authorizer: a.Own")
	fakeNimbus{}.run(t, "nimbus")
	if log, err := os.ReadFile(home + "/logs/nimbus.log"); !strings.Contains(string(log), "key=nimbus.topology.action.notifier.plugin.class class=a.Notifier") {
		t.Errorf("got %s, %v", log, err)
	}
}

func TestNoFlagIsDroppedInSilence(t *testing.T) {
	r := startFakeNimbus(t)
	for line, want := range map[string]string{
		"update a --resume --step 2":                               "--step has no effect",
		"update a --rollback --canary 1":                           "--canary has no effect",
		"update a --filter f":                                      "--filter has no effect",
		"update a -c topology.debug=true":                          "change topology.debug with --set",
		"dev --fresh":                                              "--fresh has no effect",
		"submit t.yaml a --platform linux/arm64":                   "--platform has no effect",
		"plan a --rate 1 --environment prod":                       "--environment has no effect",
		"dead-letters a --json --delete --limit 1":                 "--limit has no effect",
		"conf check a.yaml --config b.yaml":                        "name one file",
		"local --filter f a.jar org.apache.storm.flux.Flux t.yaml": "--filter has no effect",
	} {
		if got, calls := r.run(t, line); !strings.Contains(got, want) || len(calls) > 0 {
			t.Errorf("%s: got %q and %v", line, got, calls)
		}
	}
}

func TestSubmitNamesAKeyWithoutEffect(t *testing.T) {
	file := writeFile(t, t.TempDir()+"/t.yaml", `
name: t
config: {gale.max.rate: 5, my.own: 1}
spouts:
  - {id: s, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[sh, s.sh], [n]]}
`)
	got, _ := startFakeNimbus(t).run(t, "submit "+file+" t -c gale.runtime=native -c topology.kryo.register=a.B")
	if strings.Count(got, "has no effect") != 2 || !strings.Contains(got, `"gale.max.rate" has no effect`) {
		t.Error(got)
	}
}
