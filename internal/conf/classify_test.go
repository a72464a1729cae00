package conf

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestEachKeyIsClassified(t *testing.T) {
	lines := [][2]string{
		{"nimbus.thrift.port: '6627'", "honoured: "},
		{"nimbus.authorizer: null", "honoured: "},
		{"worker.childopts: -Xmx1g -XX:+UseG1GC", "honoured: a native worker takes -Xmx"},
		{"worker.gc.childopts: -XX:+UseG1GC", "honoured: "},
		{"drpc.childopts: -Xmx1g", "without effect: gale's daemons are no JVMs"},
		{"supervisor.childopts: -Xmx1g -Djava.security.auth.login.config=/etc/jaas.conf", "honoured: its -D options"},
		{"zmq.hwm: 5", "without effect: gale's transport"},
		{"gale.max.rate: 5", "without effect: it counts only in the configuration of a spout or a bolt"},
		{"gale.turbo: true", "misspelt: gale has no such key"},
		{"storm.scheduler: com.example.Own", "honoured: Nimbus runs the class in a JVM"},
		{"drpc.https.port: -1", "honoured: "},
		{"my.own/key: 1", "without effect: gale does not know it"},
		{"nimbus.host: a", "without effect: nimbus.seeds takes its place"},
		{"nimbus.seeds: [b]", "honoured: "},
		{"supervisor.slot.ports: [1]", "misspelt: did you mean supervisor.slots.ports?"},
		{"storm.messaging.netty.sync.mdoe: true", "misspelt: did you mean storm.messaging.netty.sync.mode?"},
		{"TOPOLOGY_MAX_SPOUT_PENDING: 1", "misspelt: did you mean topology.max.spout.pending?"},
		{"nimbus.authoriser: x", "misspelt: did you mean nimbus.authorizer?"},
		{"storm: {zookeeper: {root: /a}}", "misspelt: did you mean storm.zookeeper.root?"},
		{"topology.workers: two", "refused: want a whole number"},
		{"topology.worker.childopts: -Xmx1.5g", `refused: "-Xmx1.5g" is no size`},
		{"supervisor.slots.ports: all", "refused: want a list of ports, or auto"},
		{"storm.resource.isolation.plugin: a.DockerManager", "refused: asks for containers"},
	}
	var text string
	for _, line := range lines {
		text += line[0] + "\n"
	}
	file := write(t, filepath.Join(t.TempDir(), mainFile), text)
	reports, err := ClassifyKeys(Sources{File: file, Options: []string{"topology.tasks=-1"}})
	if err != nil || len(reports) != len(lines)+1 {
		t.Fatalf("got %v, %v", reports, err)
	}
	for i, line := range lines {
		if f := reports[i]; !strings.HasPrefix(string(f.Status)+": "+f.Note, line[1]) || f.Where != fmt.Sprint(file, ":", i+1) {
			t.Errorf("%s: got %+v, want %s", line[0], f, line[1])
		}
	}
	if f := reports[len(lines)]; f.Where != "-c" || f.Status != Refused {
		t.Errorf("got %+v", f)
	}
}

func TestWorkerMemory(t *testing.T) {
	const mb = 1 << 20
	for name, c := range map[string]struct {
		host, topology Config
		granted        float64
		want           int64
	}{
		"nothing is set":       {},
		"the host's option":    {host: Config{"worker.childopts": " -server  -Xmx2G"}, want: 2048 * mb},
		"the topology's wins":  {Config{"worker.childopts": "-Xmx2g"}, Config{"topology.worker.childopts": []any{"-Da=b -Xmx9g", "-Xmx65536k"}}, 0, 64 * mb},
		"the collector's last": {Config{"worker.childopts": "-Xmx2g", "worker.gc.childopts": "-XX:MaxHeapSize=1048576"}, nil, 0, mb},
		"Storm's placeholder":  {host: Config{"worker.childopts": "-Xmx%HEAP-MEM%m"}, want: 768 * mb},
		"which a grant fills":  {Config{"worker.childopts": "-Xmx%HEAP-MEM%m"}, Config{"worker.heap.memory.mb": 99}, 255.5, 256 * mb},
		"the heap's own key":   {topology: Config{"worker.heap.memory.mb": 99}, want: 99 * mb},
		"JStorm's":             {topology: Config{"worker.memory.size": 1 << 31}, want: 2048 * mb},
		"past any memory":      {host: Config{"worker.childopts": "-Xmx999999999999999999t"}, want: 1 << 62},
	} {
		if got, _ := WorkerMemory(c.host, c.topology, c.granted); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestSlotPorts(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		cores   int
		options string
		want    []int
	}{
		{8, "", []int{6700, 6701, 6702, 6703}},
		{8, "supervisor.slots.ports=[2,1,2]", []int{1, 2}},
		{8, "supervisor.slots.ports=[]", nil},
		{4, "supervisor.slots.ports=auto", []int{6700, 6701, 6702}},
		{1, "supervisor.slots.ports=auto", []int{6700}},
		{8, "supervisor.slots.ports=auto supervisor.slots.ports.base=65534", []int{65534, 65535}},
	} {
		runtime.GOMAXPROCS(c.cores)
		cfg, err := ParseOptions(strings.Fields(c.options))
		if got := SlotPorts(Merge(Defaults(), cfg)); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%q on %d cores: got %v, %v", c.options, c.cores, got, err)
		}
	}
}

func TestJStormsLogDirCounts(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), mainFile), "jstorm.log.dir: /var/log/j\n")
	if cfg, err := Load(Sources{File: file}); err != nil || StormLogDir.Get(cfg) != "/var/log/j" {
		t.Errorf("got %v, %v", cfg[StormLogDir.Name], err)
	}
}

func TestClassifyKeysNamesARepeatedKey(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), mainFile), "topology.workers: two\ntopology.workers: 2\n")
	want := []KeyReport{{"topology.workers", file + ":2", Honoured, "", allWorkers}, {"topology.workers", file + ":1", NoEffect, "line 2 sets it again", 0}}
	if got, err := ClassifyKeys(Sources{File: file}); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
