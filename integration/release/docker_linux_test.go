package release

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/gale/gale/integration/internal/fixture"
)

func words(line string) containerSpec { return containerSpec{args: strings.Fields(line)} }

// wordsJar returns the jar of testdata/Words.java, as /topology.jar.
func wordsJar(im *image) mount {
	storm := fixture.Java{ClassPath: im.layer + "/apache-storm/lib/*"}
	classes := im.newDir()
	fixture.Run(im.t, exec.Command("javac", "-proc:none", "-cp", storm.ClassPath, "-d", classes, "testdata/Words.java"))
	return mount{fixture.Jar(im.t, classes), "/topology.jar", true}
}

func wantPrinted(t *testing.T, out, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(out) {
		t.Fatalf("%s is not in:\n%s", pattern, out)
	}
}

// untilCounted waits until the UI shows that the topology of Words.java acks tuples, and returns the topology's id.
func untilCounted(ui *pod) (id string) {
	fixture.Until(ui.t, "the words are counted", func() bool {
		summary, _ := ui.get(8080, "/api/v1/topology/summary")
		id = regexp.MustCompile(`topology-\d+-\d+`).FindString(summary)
		page, _ := ui.get(8080, "/api/v1/topology/"+id)
		return id != "" && regexp.MustCompile(`"executed": ?[1-9]`).MatchString(page)
	})
	return id
}

func TestContainersTakeTheOfficialImagesCommandLines(t *testing.T) {
	fixture.Slow(t, "test-release")
	zookeeper := fixture.ZooKeeper(t)
	inImage(t, func(im *image) {
		n := newNetwork(im)
		n.addPod("zookeeper").startZooKeeper(zookeeper, t.TempDir())
		// The volume is root's, as a new directory of the host is.
		spec := words(`storm nimbus -c storm.zookeeper.servers=["zookeeper"]`)
		spec.mounts = []mount{{source: im.newDir(), target: "/data"}}
		nimbus := n.addPod("5f1c0de4a7b2", "nimbus").start(spec)
		supervisorSpec := words("storm supervisor")
		supervisorSpec.cgroup = map[string]string{"cpu.max": "50000 100000\n", "memory.max": "2147483648\n"}
		supervisorSpec.mounts = []mount{{source: im.newDir(), target: "/data"}}
		supervisor := n.addPod("0b7e33d1c9aa").start(supervisorSpec)
		ui := n.addPod("ui")
		spec = words("storm ui")
		spec.mounts = []mount{{fixture.WriteFile(t, im.newDir()+"/storm.yaml", "nimbus.seeds: [nimbus]\n"), "/conf/storm.yaml", true}}
		ui.start(spec)
		nimbus.untilSucceeds("0b7e33d1c9aa ready 2 0", "storm", "hosts")

		// Storm's own client must be given the settings of the environment too.
		spec = words("storm jar /topology.jar Words topology")
		spec.env = []string{"GALE_CONF_NIMBUS_SEEDS=5f1c0de4a7b2"}
		spec.mounts = []mount{wordsJar(im), {fixture.WriteFile(t, im.newDir()+"/storm.yaml", "nimbus.seeds: [localhost]\n"), "/conf/storm.yaml", true}}
		fixture.Check(t, n.addPod("client").start(spec).Wait())
		id := untilCounted(ui)
		summary, _ := ui.get(8080, "/api/v1/supervisor/summary")
		wantPrinted(t, summary, `"totalCpu": ?50\b`)
		wantPrinted(t, summary, `"totalMem": ?1920\b`)

		// The JVM of a killed worker becomes an orphan, which only process 1 can reap.
		processes := func() string { return fixture.Run(t, supervisor.exec("ps", "-eo", "pid,user,comm")) }
		wantPrinted(t, processes(), `(?m)^ *1 storm +storm$`)
		jvm := regexp.MustCompile(`(\d+) storm +java`).FindString(processes())
		workerDir := supervisor.root + "/logs/workers-artifacts/" + id + "/*/"
		fixture.Run(t, supervisor.exec("sh", "-c", `kill -9 $(cat $0worker.pid)`, strings.TrimPrefix(workerDir, supervisor.root)))
		supervisor.Until("a new JVM runs, and the old one is reaped", func() bool {
			now := processes()
			return strings.Contains(now, "java") && !strings.Contains(now, " "+jvm)
		})
		supervisor.UntilPrinted("was ended by signal 9")

		supervisor.stop()
		logs, _ := filepath.Glob(workerDir + "worker.log.err")
		wantPrinted(t, fixture.Run(t, exec.Command("cat", logs...)), "worker stopping")

		// A new container on the same volume has the same supervisor id, under another name.
		n.addPod("77aa01c3e5f0").start(supervisorSpec).UntilPrinted("started a worker")
		nimbus.untilSucceeds("77aa01c3e5f0 ready 2 1", "storm", "hosts")
		nimbus.stop()
	})
}

func TestContainersExitAsTheirCommandDoes(t *testing.T) {
	inImage(t, func(im *image) {
		p := newNetwork(im).addPod("client")
		exitCode := func(c *container) int {
			if exit, failed := errors.AsType[*exec.ExitError](c.Wait()); failed {
				return exit.ExitCode()
			}
			return 0
		}
		const odd = `/it's: a "dir" #1`
		for _, c := range []struct {
			spec    containerSpec
			code    int
			printed string
		}{
			{containerSpec{}, 0, "in place of Apache Storm"},
			{containerSpec{args: []string{"gale", "health"}, env: []string{"GALE_CONF_UI_PORT=high"}}, 3, `\$GALE_CONF_UI_PORT: ui.port: want a whole number`},
			{containerSpec{args: []string{"storm", "localconfvalue", "storm.local.dir"}, env: []string{"STORM_DATA_DIR=" + odd}}, 0, odd},
			{containerSpec{args: []string{"storm", "nimbus"}, user: stormUser, mounts: []mount{{im.newDir(), "/conf", true}}}, 1, "mount one there"},
			{words("id -un"), 0, "root"},
		} {
			ran := p.start(c.spec)
			if code := exitCode(ran); code != c.code {
				t.Errorf("%q exits with %d, not %d", c.spec.args, code, c.code)
			}
			wantPrinted(t, ran.Output(), c.printed)
		}

		viewer := p.start(words("storm logviewer"))
		viewer.UntilPrinted(`pid=\d+`)
		fixture.Run(t, viewer.exec("sh", "-c", "kill -9 "+regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(viewer.Output())[1]))
		if code := exitCode(viewer); code != 128+int(syscall.SIGKILL) {
			t.Errorf("a killed daemon's container exits with %d", code)
		}
	})
}

// composeService holds the parts of a service that the test acts on.
type composeService struct {
	Hostname, User   string
	Command, Volumes []string
	Environment      map[string]string
	MemLimit         string `yaml:"mem_limit"`
	Healthcheck      struct{ Test []string }
}

func (s composeService) spec(im *image, volumes map[string]string) containerSpec {
	spec := containerSpec{args: s.Command, user: map[string]int{"storm": stormUser}[s.User]}
	for name, value := range s.Environment {
		spec.env = append(spec.env, name+"="+value)
	}
	if gibibytes, err := strconv.Atoi(strings.TrimSuffix(s.MemLimit, "g")); err == nil {
		spec.cgroup = map[string]string{"memory.max": fmt.Sprint(gibibytes << 30)}
	}
	for _, volume := range s.Volumes {
		name, target, _ := strings.Cut(volume, ":")
		if volumes[name] == "" {
			// A new volume gets the owner of the image's directory.
			volumes[name] = im.newDir()
			fixture.Run(im.t, exec.Command("chown", "--reference", im.layer+target, volumes[name]))
		}
		spec.mounts = append(spec.mounts, mount{source: volumes[name], target: target})
	}
	return spec
}

func TestContainersOfTheComposeFile(t *testing.T) {
	fixture.Slow(t, "test-release")
	zookeeper := fixture.ZooKeeper(t)
	inImage(t, func(im *image) {
		var file struct{ Services map[string]composeService }
		fixture.Check(t, yaml.Unmarshal([]byte(shipped(t, "compose.yaml")), &file))
		n := newNetwork(im)
		n.addPod("zookeeper").startZooKeeper(zookeeper, t.TempDir())
		delete(file.Services, "zookeeper")
		pods, containers, volumes := map[string]*pod{}, map[string]*container{}, map[string]string{}
		up := func(name string) {
			pods[name] = n.addPod(file.Services[name].Hostname, name)
			containers[name] = pods[name].start(file.Services[name].spec(im, volumes))
		}
		for name := range file.Services {
			up(name)
		}
		for name, service := range file.Services {
			containers[name].untilSucceeds("ok", service.Healthcheck.Test[1:]...)
		}
		client := words("storm jar /topology.jar Words topology")
		client.mounts = []mount{wordsJar(im)}
		fixture.Check(t, n.addPod("client").start(client).Wait())
		untilCounted(pods["ui"])
		containers["nimbus"].untilSucceeds("worker started", "storm", "logs", "topology", "--search", "worker started")

		// A container that is made again has its volumes, and a new address.
		containers["supervisor"].stop()
		pods["supervisor"].vanish()
		fixture.Check(t, os.RemoveAll(volumes["supervisor-logs"]+"/workers-artifacts"))
		up("supervisor")
		containers["nimbus"].untilSucceeds("worker started", "storm", "logs", "topology", "--search", "worker started")
		for _, c := range containers {
			c.stop()
		}
	})
}
