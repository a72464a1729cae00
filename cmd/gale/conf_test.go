package main

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestCheckFailsWhereADaemonWould(t *testing.T) {
	startFakeNimbus(t)
	home := t.TempDir()
	t.Setenv("STORM_HOME", home)
	jaas := "java.security.auth.login.config: " + writeFile(t, t.TempDir()+"/login.conf", `
StormServer { a.DigestLoginModule required user_daemon="first-secret"; };
Client { a.DigestLoginModule required username="keeper" password="second-secret"; };`) + "\n"
	noKey := "java.security.auth.login.config: " + writeFile(t, t.TempDir()+"/login.conf", `Client { a.Krb5LoginModule required principal="a@B"; };`)
	private := "storm.zookeeper.auth.scheme: digest\nstorm.zookeeper.auth.payload: a:b\n"
	for _, c := range []struct{ yaml, flags, want string }{
		{noKey, "", "nimbus would not start: cannot log in to ZooKeeper with the section Client of"},
		{noKey, "", "nimbus, supervisor would not start"},
		{noKey, "--daemon ui", ""},
		{jaas, "", ""},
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
	writeFile(t, home+"/conf/storm.yaml", "nimbus.blobstore.class: a.Blobs\nnimbus.authorizer: a.Own")
	fakeNimbus{}.run(t, "nimbus")
	if log, err := os.ReadFile(home + "/logs/nimbus.log"); !strings.Contains(string(log), "key=nimbus.blobstore.class class=a.Blobs") {
		t.Errorf("got %s, %v", log, err)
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

func TestCheckFindsWhatIsWrongAcrossKeysAndOnDisk(t *testing.T) {
	startFakeNimbus(t)
	t.Setenv("STORM_HOME", t.TempDir())
	file := t.TempDir() + "/storm.yaml"
	for _, c := range []struct{ yaml, verb, want string }{
		{"ui.port: 6627", "conf check", "ui would not start: ui.port gives it port 6627, which nimbus has"},
		{"logviewer.port: 6700", "conf check", "which supervisor has by supervisor.slots.ports"},
		{"drpc.port: 3773", "conf check --daemon drpc", "which drpc has by drpc.port"},
		{"ui.port: 6627", "conf check --daemon ui", ""},
		{"ui.port: 6627\nui.host: 127.0.0.2\ngale.bind.host: 127.0.0.1", "conf check", ""},
		{"storm.local.dir: " + file, "conf check", "is a file"},
		{"gale.runtime.homes: [/nope]", "conf check", "holds no install"},
		{"gale.runtime.homes: [/nope]", "conf check --daemon ui", ""},
		{"gale.runtime.java.homes: {storm: /nope}", "conf check", "has no bin/java"},
		{"gale.runtime.homes: [/nope]", "runtime list", "holds no install"},
	} {
		var out strings.Builder
		err := run(t.Context(), append(strings.Fields(c.verb), "--config", writeFile(t, file, c.yaml)), &out, &out)
		if fails := c.want != "" && c.verb != "runtime list"; (err != nil) != fails || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s of %s: got %s, %v; want %q", c.verb, c.yaml, &out, err, c.want)
		}
	}
}

func TestJarConvertsValuesAndNamesKeysWithoutEffect(t *testing.T) {
	r := startFakeNimbus(t, func(s *thrift.Server) {
		answer(s, storm.GetTopologySummaries, []storm.TopologySummary{{Name: "new"}, {Name: "old", UptimeSecs: 3600}})
		answer(s, storm.GetTopologyConf, `{"gale.max.rate": 2, "topology.max.spout.pendng": 3, "gale.clusters": 1, "nimbus.task.timeout.secs": 5}`)
		answer(s, storm.GetNimbusConf, `{"gale.clusters": 1}`)
		answer(s, storm.GetUserTopology, storm.StormTopology{})
	})
	home := t.TempDir()
	t.Setenv("STORM_HOME", home)
	t.Setenv("JAVA_HOME", home)
	writeFile(t, home+"/conf/storm.yaml", `topology.debug: "false"`)
	java := writeFile(t, home+"/bin/java", "#!/bin/sh\nfor a; do case $a in -Dstorm.conf.file=*) cat \"${a#*=}\";; esac; done")
	if err := os.Chmod(java, 0o700); err != nil {
		t.Fatal(err)
	}
	got, _ := r.run(t, "jar "+writeFile(t, home+"/a.jar", "")+" a.Main -c gale.max.rate=2")
	for _, want := range []string{`"topology.debug": false`, `warning: "gale.max.rate" has no effect`, `warning: in new, "topology.max.spout.pendng" has no effect`} {
		if !strings.Contains(got, want) || strings.Count(got, "warning") != 2 {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
