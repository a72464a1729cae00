package jvm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// A pluggedCluster is a Nimbus with plug-ins from the extlib-daemon of a real Storm, and a supervisor, inside a sandbox.
type pluggedCluster struct {
	daemons, alice, bob user
	nimbus              *fixture.Process
	zookeeper           fixture.Java
	// jar has the topologies, and steering is the directory through which the test talks to the plug-ins.
	jar, steering string
}

func layOutPlugins(t *testing.T, gale string, install fixture.StormInstall, zookeeper fixture.Java, w loginMethod, settings string) *pluggedCluster {
	c := &pluggedCluster{jar: buildJar(t, install.Daemons, "org.apache.storm", "Numbers.java"), steering: t.TempDir(), zookeeper: zookeeper}
	c.daemons = w.user(t, gale, install.Daemons, "storm", fmt.Sprintf(`supervisor.slots.ports: [6700, 6701, 6702]
supervisor.scheduler.meta: {tier: gold}
nimbus.childopts: -Xmx128m -XX:+UseParNewGC -Dcustom.dir=%s
ui.childopts: -Dcustom.dir=%[1]s
custom.slots: 12
`, c.steering)+settings)
	home := c.daemons.home
	fixture.Check(t, os.Symlink(filepath.Dir(install.Daemons.ClassPath), home+"/lib"))
	fixture.Check(t, os.Mkdir(home+"/extlib-daemon", 0o755))
	fixture.Check(t, os.Rename(buildJar(t, install.Daemons, "org.apache.storm", "Custom.java"), home+"/extlib-daemon/custom.jar"))
	c.daemons.env = append(c.daemons.env, "STORM_HOME="+home)
	c.alice, c.bob = w.user(t, gale, install.Daemons, "alice", ""), w.user(t, gale, install.Daemons, "bob", "")
	return c
}

func (c *pluggedCluster) start() {
	fixture.StartZooKeeper(c.alice.T, c.zookeeper, c.alice.TempDir())
	c.nimbus = c.daemons.start("nimbus")
	c.nimbus.UntilPrinted("leading")
	c.daemons.start("supervisor")
}

// submit returns the command by which alice submits a topology without Java code.
func (c *pluggedCluster) submit(name string, options ...string) *exec.Cmd {
	return c.alice.stock(c.jar, append(options, "Numbers", c.alice.results, name+":1")...)
}

// misbehave makes a plug-in misbehave until the result is called.
func (c *pluggedCluster) misbehave(how string) (stop func()) {
	file := fixture.WriteFile(c.alice.T, filepath.Join(c.steering, how), "")
	return func() { fixture.Check(c.alice.T, os.Remove(file)) }
}

func (c *pluggedCluster) noted(name string) string {
	text, _ := os.ReadFile(filepath.Join(c.steering, name))
	return strings.Join(strings.Fields(string(text)), " ")
}

// work returns what the supervisor is told of a topology.
func (c *pluggedCluster) work(name string) (found gale.TopologyWork) {
	t := c.alice.T
	cfg, err := conf.Load(conf.Sources{File: c.daemons.home + "/conf/storm.yaml"})
	fixture.Check(t, err)
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	summary, err := storm.GetClusterInfo.Call(t.Context(), nimbus, thrift.Void{})
	fixture.Check(t, err)
	for _, supervisor := range summary.Supervisors {
		work, err := gale.AwaitWork.Call(t.Context(), nimbus, gale.AwaitWorkArgs{Node: supervisor.SupervisorID})
		fixture.Check(t, err)
		for _, top := range work.Topologies {
			if strings.HasPrefix(top.ID, name+"-") {
				found = top
			}
		}
	}
	return found
}

func pluginJVMs(t *testing.T) (pids []int) {
	for _, p := range fixture.Processes(t) {
		if slices.Contains(p.Args, "gale.plugins.Main") {
			pids = append(pids, p.Pid)
		}
	}
	return pids
}

const customPlugins = `nimbus.authorizer: Custom$Authorizer
nimbus.topology.validator: Custom$Validator
nimbus.topology.action.notifier.plugin.class: Custom$Notifier
nimbus.autocredential.plugins.classes: [Custom$Tokens]
nimbus.credential.renewers.classes: [Custom$Tokens]
nimbus.credential.renewers.freq.secs: 1
storm.scheduler: Custom$Scheduler
storm.network.topography.plugin: Custom$Racks
`

// withPlugins runs a test with Storm 2 and with Storm 1.
func withPlugins(t *testing.T, settings string, test func(*testing.T, *pluggedCluster)) {
	for _, version := range []string{"2.8.3", "1.2.4"} {
		t.Run(version, func(t *testing.T) {
			fixture.Slow(t, "test-security")
			gale, install, zookeeper := fixture.Gale(t), fixture.InstallStorm(t), fixture.ZooKeeper(t)
			if version == "1.2.4" {
				install.Daemons = fixture.StormLine(t, version)
			}
			fixture.Sandbox(t, func() {
				w := loginMethodOf(t, "digest", "")
				test(t, layOutPlugins(t, gale, install, zookeeper, w, customPlugins+settings))
			})
		})
	}
}

func TestPluginsOfEveryKindRun(t *testing.T) {
	withPlugins(t, "", func(t *testing.T, c *pluggedCluster) {
		c.start()
		out, _ := fixture.Try(t, c.submit("testing"))
		c.alice.match(out, `InvalidTopologyException.*no tests here, alice .*\[\w+\]`)
		fixture.Run(t, c.submit("shell"))
		fixture.Until(t, "the credentials are renewed", func() bool { return c.work("shell").Credentials["renewed"] == "alice/shell/12" })
		if slots := c.work("shell").Directive.Assignment.Slots; len(slots) != 1 || slots[0].Port != 6702 {
			t.Errorf("the scheduler chose the port 6702, but the slots are %v", slots)
		}
		c.alice.match(c.noted("racks"), "localhost=/rack-of-localhost")

		c.bob.wantRefusal(`"bob" is not authorized to call killTopology on "shell"`, "kill", "shell")
		c.bob.want("", "deactivate", "shell")
		c.alice.want("", "kill", "shell", "-w", "0")
		c.nimbus.Signal(syscall.SIGTERM)
		fixture.Check(t, c.nimbus.Wait())
		c.alice.match(c.noted("actions"), "^alice:submitTopology:shell alice:activate:shell bob:deactivate:shell alice:killTopology:shell cleanup hook$")
		if left := pluginJVMs(t); len(left) > 0 {
			t.Errorf("the JVMs %v outlive Nimbus", left)
		}
	})
}

func TestPluginsFailClosedAndTopologiesGoOn(t *testing.T) {
	withPlugins(t, "gale.plugins.timeout.secs: 8\n", func(t *testing.T, c *pluggedCluster) {
		c.start()
		fixture.Run(t, c.submit("shell"))
		c.alice.untilScriptRunsUnder("shell", "gale")
		worker := c.alice.lines("shell")

		for how, refusal := range map[string]string{
			"authorizer.throws": "gave no answer.*the authorizer is broken",
			"authorizer.exits":  "gave no answer.*exit status 7",
			"authorizer.hangs":  "gave no answer.*took longer than gale.plugins.timeout.secs",
		} {
			stop := c.misbehave(how)
			c.alice.wantRefusal(refusal, "kill", "shell", "-w", "0")
			stop()
			c.alice.untilPrints("shell +ACTIVE", "list")
		}
		stop := c.misbehave("validator.hangs")
		out, _ := fixture.Try(t, c.submit("shell2"))
		c.alice.match(out, "nimbus.topology.validator gave no answer")
		stop()
		c.alice.untilPrints("shell +ACTIVE", "list")

		stop = c.misbehave("scheduler.hangs")
		fixture.Run(t, c.submit("shell3"))
		c.alice.untilPrints("shell3: the class in storm.scheduler gave no answer", "list")
		stop()
		c.alice.untilScriptRunsUnder("shell3", "gale")

		// The supervisor's calls need no JVM.
		stop = c.misbehave("start.throws")
		for _, pid := range pluginJVMs(t) {
			fixture.Check(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		c.alice.untilPrints(`Custom\$Validator, which fails to start.*the start is broken`, "deactivate", "shell")
		if c.work("shell").ID == "" || !slices.Equal(c.alice.lines("shell"), worker) {
			t.Errorf("the worker %v has become %v", worker, c.alice.lines("shell"))
		}
		stop()
		c.alice.untilPrints("shell +ACTIVE", "list")

		c.nimbus.Signal(syscall.SIGKILL)
		fixture.Until(t, "the JVM follows its Nimbus", func() bool { return len(pluginJVMs(t)) == 0 })
	})
}

func TestPluginsThatCannotRunStopNimbusAndItsCheck(t *testing.T) {
	withPlugins(t, "", func(_ *testing.T, c *pluggedCluster) {
		for option, refusal := range map[string]string{
			"nimbus.topology.validator=com.example.Missing": "com.example.Missing, which cannot be loaded; put its jars into Storm's extlib-daemon",
			"storm.scheduler=Custom$Racks":                  "does not implement org.apache.storm.scheduler.IScheduler",
			"nimbus.admins=[]":                              "list the user that supervisors log in as in nimbus.supervisor.users",
		} {
			c.daemons.wantRefusal(refusal, "nimbus", "-c", option)
			c.daemons.wantRefusal(refusal, "conf", "check", "-c", option)
		}
		c.daemons.want("Nimbus runs the class in a JVM", "conf", "check", "-c", "ui.filter=basic", "-c", "logviewer.filter=basic", "-c", "gale.bind.host=127.0.0.1")
		c.alice.wantRefusal("this host has no Storm 1.2 or later: set STORM_HOME", "nimbus", "-c", "storm.scheduler=com.example.Own")
	})
}

func TestPluginsGuardTheUI(t *testing.T) {
	fixture.Need(t, "curl")
	withPlugins(t, "ui.filter: basic\nui.host: 127.0.0.1\n", func(t *testing.T, c *pluggedCluster) {
		c.start()
		c.daemons.start("ui").UntilPrinted("listening")
		fixture.Run(t, c.submit("shell"))
		fixture.Until(t, "it is scheduled", func() bool { return c.work("shell").ID != "" })
		for action, status := range map[string]string{"deactivate": "200", "kill/0": "403"} {
			url := "http://127.0.0.1:8080/api/v1/topology/" + c.work("shell").ID + "/" + action
			c.bob.match(fixture.Run(t, exec.Command("curl", "-s", "-w", " %{http_code}", "-u", `bob:é "x"`, "-X", "POST", url)), " "+status+"$")
		}
	})
}

// Storm's own classes serve here as plug-ins: AutoTGT, on the client and as a renewer, and the multitenant scheduler.
func TestPluginsOfStormRenewATicketAndIsolateATenant(t *testing.T) {
	fixture.Slow(t, "test-security")
	gale, install, zookeeper := fixture.Gale(t), fixture.InstallStorm(t), fixture.ZooKeeper(t)
	fixture.NeedKDC(t)
	fixture.Sandbox(t, func() {
		const autoTGT = authPackage + "kerberos.AutoTGT"
		w := loginMethodOf(t, "kerberos", "")
		realm := filepath.Dir(os.Getenv("KRB5_CONFIG"))
		config, err := os.ReadFile(realm + "/krb5.conf")
		fixture.Check(t, err)
		fixture.WriteFile(t, realm+"/krb5.conf", strings.Replace(string(config), "rdns", "forwardable = true\nrenew_lifetime = 1h\nrdns", 1))
		for _, change := range [][]string{{"krbtgt/" + fixture.Realm}, {"-maxlife", "30s", "alice"}} {
			fixture.Run(t, exec.Command("/usr/sbin/kadmin.local", append([]string{"modprinc", "-maxrenewlife", "1h"}, change...)...))
		}
		c := layOutPlugins(t, gale, install, zookeeper, w, "nimbus.credential.renewers.classes: ["+autoTGT+`]
nimbus.credential.renewers.freq.secs: 1
storm.scheduler: org.apache.storm.scheduler.multitenant.MultitenantScheduler
multitenant.scheduler.user.pools: {alice: 1}
`)
		c.start()
		fixture.Run(t, c.submit("shell", `-Dstorm.options=topology.auto-credentials=["`+autoTGT+`"]`))
		c.alice.untilScriptRunsUnder("shell", "gale")
		first := c.work("shell").Credentials["TGT"]
		fixture.Until(t, "the ticket is renewed", func() bool { return c.work("shell").Credentials["TGT"] != first })

		renewed := c.work("shell").Credentials["TGT"]
		c.alice.env = append(c.alice.env, "STORM_HOME="+c.daemons.home)
		c.alice.want("Uploaded new creds", "upload-credentials", "shell", "-e")
		if uploaded := c.work("shell").Credentials["TGT"]; uploaded == renewed || uploaded == "" || first == "" {
			t.Errorf("the tickets have %d, %d and %d bytes", len(first), len(renewed), len(uploaded))
		}

		// The only host is alice's now.
		fixture.Run(t, c.bob.stock(c.jar, "Numbers", c.bob.results, "shell2:1"))
		c.bob.untilPrints("shell2: storm.scheduler left .* unassigned: .*No free slots", "list")
	})
}
