package release

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/gale/gale/integration/internal/fixture"
)

// A manifest holds the parts of a ConfigMap or a StatefulSet that the test acts on. deploy/schemas checks the rest.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		ServiceName string `yaml:"serviceName"`
		Replicas    int
		Template    struct{ Spec podTemplate }
	}
}

type podTemplate struct {
	SecurityContext struct {
		RunAsUser int `yaml:"runAsUser"`
		FSGroup   int `yaml:"fsGroup"`
	} `yaml:"securityContext"`
	Containers []containerTemplate
	Volumes    []volumeTemplate
}

type volumeTemplate struct {
	Name      string
	ConfigMap struct{ Name string } `yaml:"configMap"`
}

type containerTemplate struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Resources struct{ Limits map[string]string }
	Startup   handler `yaml:"startupProbe"`
	Liveness  handler `yaml:"livenessProbe"`
	Readiness handler `yaml:"readinessProbe"`
	Lifecycle struct {
		PreStop handler `yaml:"preStop"`
	}
}

// A handler is a probe or a hook.
type handler struct {
	Exec struct{ Command []string }
	HTTP struct{ Path, Port string } `yaml:"httpGet"`
}

// A kubelet runs the pods of deploy/kubernetes, in the namespace "streams".
type kubelet struct {
	*network
	manifests map[string]manifest
	// claims holds the directory of each pod's persistent volume, and shared is the test's own mount in all containers.
	claims  map[string]string
	shared  mount
	running map[string]*runningPod
}

type runningPod struct {
	*pod
	templates  []containerTemplate
	containers []*container
}

func newKubelet(im *image) *kubelet {
	k := &kubelet{
		network: newNetwork(im), manifests: map[string]manifest{}, claims: map[string]string{}, running: map[string]*runningPod{},
		shared: mount{source: im.newDir(), target: "/shared"},
	}
	files, _ := filepath.Glob(filepath.Join(fixture.Root(im.t), "deploy/kubernetes/*.yaml"))
	for _, file := range files {
		documents := yaml.NewDecoder(strings.NewReader(shipped(im.t, "kubernetes/"+filepath.Base(file))))
		for {
			var m manifest
			err := documents.Decode(&m)
			if errors.Is(err, io.EOF) {
				break
			}
			fixture.Check(im.t, err)
			k.manifests[m.Kind+"/"+m.Metadata.Name] = m
		}
	}
	return k
}

// schedule gives a pod a new address, under the names that its headless service would.
func (k *kubelet) schedule(name string) (*pod, podTemplate) {
	set, _, _ := strings.Cut(name, "-")
	spec := k.manifests["StatefulSet/"+set].Spec
	return k.addPod(name, name+"."+spec.ServiceName, name+"."+spec.ServiceName+".streams.svc"), spec.Template.Spec
}

func (k *kubelet) start(name string) {
	p, template := k.schedule(name)
	volumes := map[string]mount{}
	for _, v := range template.Volumes {
		volumes[v.Name] = mount{source: k.newVolume(template), readOnly: v.ConfigMap.Name != ""}
		for file, text := range k.manifests["ConfigMap/"+v.ConfigMap.Name].Data {
			fixture.WriteFile(k.t, filepath.Join(volumes[v.Name].source, file), text)
		}
	}
	if k.claims[name] == "" {
		k.claims[name] = k.newVolume(template)
	}
	volumes["data"] = mount{source: k.claims[name]}

	running := &runningPod{pod: p, templates: template.Containers}
	for _, c := range template.Containers {
		spec := containerSpec{args: c.Args, env: c.environment(name), user: template.SecurityContext.RunAsUser, cgroup: c.cgroup(), mounts: []mount{k.shared}}
		for _, m := range c.Mounts {
			spec.mounts = append(spec.mounts, mount{volumes[m.Name].source, m.Path, volumes[m.Name].readOnly})
		}
		running.containers = append(running.containers, p.start(spec))
	}
	k.running[name] = running
}

// newVolume returns a directory that is root's, and that the pod can write to only through its group.
func (k *kubelet) newVolume(template podTemplate) string {
	dir := k.image.newDir()
	fixture.Check(k.t, errors.Join(os.Chown(dir, 0, template.SecurityContext.FSGroup), os.Chmod(dir, 0o775|os.ModeSetgid)))
	return dir
}

func (c containerTemplate) environment(pod string) (env []string) {
	var references []string
	for _, e := range c.Env {
		value := strings.NewReplacer(references...).Replace(e.Value) + map[string]string{"metadata.name": pod, "metadata.namespace": "streams"}[e.From.Field.Path]
		references = append(references, "$("+e.Name+")", value)
		env = append(env, e.Name+"="+value)
	}
	return env
}

func (c containerTemplate) cgroup() map[string]string {
	files := map[string]string{"cpu.max": "max 100000", "memory.max": "max"}
	if cores, err := strconv.Atoi(c.Resources.Limits["cpu"]); err == nil {
		files["cpu.max"] = fmt.Sprint(cores*100000, " 100000")
	}
	if gibibytes, err := strconv.Atoi(strings.TrimSuffix(c.Resources.Limits["memory"], "Gi")); err == nil {
		files["memory.max"] = fmt.Sprint(gibibytes << 30)
	}
	return files
}

// untilReady runs the probes of each container until they succeed.
func (p *runningPod) untilReady() {
	for i, template := range p.templates {
		if command := template.Startup.Exec.Command; command != nil {
			p.containers[i].untilSucceeds("", command...)
		}
		ports := map[string]int{}
		for _, port := range template.Ports {
			ports[port.Name] = port.Number
		}
		for _, probe := range []handler{template.Liveness, template.Readiness} {
			p.containers[i].Until(probe.HTTP.Path+" succeeds", func() bool {
				_, ok := p.get(ports[probe.HTTP.Port], probe.HTTP.Path)
				return ok
			})
		}
	}
}

// terminate is kubectl delete pod. The hooks must succeed.
func (p *runningPod) terminate() {
	for i, template := range p.templates {
		if command := template.Lifecycle.PreStop.Exec.Command; command != nil {
			fixture.Run(p.t, p.containers[i].exec(command...))
		}
		p.containers[i].stop()
	}
	p.vanish()
}

// gale runs a verb in the UI's pod, which stays up throughout, until it succeeds and prints want.
func (k *kubelet) gale(want string, args ...string) {
	k.t.Helper()
	k.running["ui-0"].containers[0].untilSucceeds(want, append([]string{"gale"}, args...)...)
}

// untilMoreAreAcked waits for new progress of the topology numbers, and checks that it has lost nothing.
func (k *kubelet) untilMoreAreAcked() {
	k.t.Helper()
	marks := func(name string) []byte {
		marks, err := os.ReadFile(filepath.Join(k.shared.source, name))
		fixture.Check(k.t, err)
		return marks
	}
	// That is more than can have been on the way.
	want := bytes.Count(marks("arrived"), []byte{1}) + 500
	fixture.Until(k.t, "more numbers arrive and are acked", func() bool {
		return bytes.Index(marks("arrived"), []byte{0}) >= want && bytes.Index(marks("acked"), []byte{0}) >= want
	})
}

// workerOf returns the process id of a supervisor's worker, or nothing.
func (k *kubelet) workerOf(name string) string {
	out, _ := k.running[name].containers[0].exec("ps", "-eo", "pid,args").Output()
	return regexp.MustCompile(`(?m)^ *\d+ /data/`).FindString(string(out))
}

func TestContainersOfTheKubernetesManifests(t *testing.T) {
	fixture.Slow(t, "test-release")
	zookeeper, jar := fixture.ZooKeeper(t), filepath.Join(fixture.Root(t), ".cache", "numbers.jar")
	fixture.BeforeSandbox(func() {
		run(t, fixture.Root(t), nil, fixture.ShippedGale(t), "pack", "./integration/internal/numbers", jar, "-dir", "/shared", "-slow", "1us", "-pause", "2ms")
	})
	inImage(t, func(im *image) {
		k, zookeeperDir := newKubelet(im), t.TempDir()
		// The pods start in any order, so ZooKeeper's name may not resolve at first.
		ensemble, _ := k.schedule("zookeeper-0")
		ensembleNames := ensemble.names
		k.publish(ensemble, "zookeeper-0")
		ensemble.startZooKeeper(zookeeper, zookeeperDir)
		for _, set := range []string{"nimbus", "supervisor", "ui"} {
			for i := range k.manifests["StatefulSet/"+set].Spec.Replicas {
				k.start(fmt.Sprint(set, "-", i))
			}
		}
		k.publish(ensemble, ensembleNames...)
		for _, p := range k.running {
			p.untilReady()
		}
		fixture.Run(t, exec.Command("sh", "-c", `cp "$0" "$1" && cd "$1" && truncate -s 1M arrived acked && chmod 666 *`, jar, k.shared.source))
		k.gale("", "submit", "-c", "topology.workers=2", "/shared/numbers.jar", "numbers")
		k.untilMoreAreAcked()
		k.gale("supervisor-0.supervisor.streams.svc ready 4 1", "hosts")
		k.gale("bytes=832569344", "logs", "numbers", "--search", "limiting")

		t.Log("A supervisor is drained before it stops, and takes workers again when it returns.")
		k.running["supervisor-0"].terminate()
		k.gale("supervisor-0.supervisor.streams.svc drained 0 0", "hosts")
		k.untilMoreAreAcked()
		k.start("supervisor-0")
		k.running["supervisor-0"].untilReady()
		k.gale("supervisor-0.supervisor.streams.svc ready 4 0", "hosts")
		k.gale("", "rebalance", "numbers", "-w", "0")
		k.gale("supervisor-0.supervisor.streams.svc ready 4 1", "hosts")
		k.untilMoreAreAcked()

		survivor := k.workerOf("supervisor-0")
		for _, names := range [][]string{{"supervisor-1"}, {"nimbus-0", "nimbus-1"}, {"zookeeper-0"}} {
			t.Logf("%s vanish, and return with new addresses.", names)
			if slices.Contains(names, "zookeeper-0") {
				ensemble.vanish()
				ensemble, _ = k.schedule("zookeeper-0")
				ensemble.startZooKeeper(zookeeper, zookeeperDir)
			} else {
				k.replace(names)
			}
			for _, p := range k.running {
				p.untilReady()
			}
			k.untilMoreAreAcked()
			k.gale("supervisor-1.supervisor.streams.svc ready 4 1", "hosts")
			if now := k.workerOf("supervisor-0"); now == "" || now != survivor {
				t.Fatalf("the other worker was %q, and is %q", survivor, now)
			}
		}
		k.gale("", "kill", "numbers", "-w", "0")
		fixture.Until(t, "the workers stop", func() bool { return k.workerOf("supervisor-0")+k.workerOf("supervisor-1") == "" })
	})
}

// replace makes the pods vanish together, and starts them again.
func (k *kubelet) replace(names []string) {
	for _, name := range names {
		k.running[name].vanish()
	}
	for _, name := range names {
		k.start(name)
	}
}
