package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/pacemaker"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/compat/javacode"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// Report is the result of [Check]: what blocks a migration, and the steps to take.
type Report struct {
	// Cluster names the system and version of the leading Nimbus.
	Cluster    string           `json:"cluster"`
	Blockers   []string         `json:"blockers"`
	Topologies []TopologyReport `json:"topologies"`
	Steps      []string         `json:"steps"`
}

// TopologyReport is the part of a [Report] on one topology.
type TopologyReport struct {
	Name string `json:"name"`
	// Runtime is the runtime that the topology gets under gale, or empty if it cannot run.
	Runtime string `json:"runtime"`
	// NeedsJava says why it cannot run without a JVM, and NeedsGale why Storm cannot run it.
	NeedsJava string `json:"needsJava,omitempty"`
	NeedsGale string `json:"needsGale,omitempty"`
	// NeedsStock says why a topology with Java code must stay on stock workers.
	NeedsStock string   `json:"needsStock,omitempty"`
	Blockers   []string `json:"blockers,omitempty"`
}

// Blocked reports whether anything stands in the way.
func (r Report) Blocked() bool {
	return len(r.Blockers) > 0 || slices.ContainsFunc(r.Topologies, func(v TopologyReport) bool { return len(v.Blockers) > 0 })
}

// Check reads a cluster, and changes nothing. It opens the stored state only if it is in a form that gale reads.
func Check(ctx context.Context, cfg conf.Config, open func() (*cluster.State, error)) (r Report, _ error) {
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	// A Nimbus that requires security features which gale lacks would not answer, so it is not asked.
	r.Blockers = configBlockers(cfg)
	if conf.CheckSecurity(cfg) != nil {
		r.Cluster = "not read"
		return r, nil
	}
	s, err := readSource(ctx, nimbus)
	if err != nil {
		return r, err
	}
	r.Blockers = configBlockers(conf.Merge(cfg, s.conf))
	if !s.old {
		r.Blockers = append(r.Blockers, loginBlockers(ctx, cfg, s.conf)...)
	}
	r.Cluster = "Storm before 1.0"
	if s.jstorm != "" {
		r.Cluster = "JStorm " + jvm.Version(s.jstorm)
	}
	var status Status
	if !s.old {
		if s.jstorm == "" {
			var leader storm.NimbusSummary
			leader, err = nimbus.Leader(ctx)
			r.Cluster = "gale"
			if s.java {
				r.Cluster = "Storm " + leader.Version
			}
		}
		state, openErr := open()
		if err = cmp.Or(err, openErr); err == nil {
			status, err = ReadStatus(ctx, cfg, state)
		}
		if err != nil {
			return r, err
		}
		if len(status.Topologies) != len(s.summary.Topologies) {
			r.Blockers = append(r.Blockers, fmt.Sprintf("Nimbus has %d topologies, but ZooKeeper %d: check %s and %s",
				len(s.summary.Topologies), len(status.Topologies), conf.ZooKeeperServers.Name, conf.ZooKeeperRoot.Name))
		}
	}
	dir, err := os.MkdirTemp("", "gale-check")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	for _, listed := range s.summary.Topologies {
		t, err := s.fetch(ctx, listed.ID, dir)
		if err != nil {
			r.Topologies = append(r.Topologies, TopologyReport{Name: listed.Name, Blockers: []string{"it cannot be read: " + err.Error()}})
			continue
		}
		r.Topologies = append(r.Topologies, s.checkTopology(t, status))
	}
	slices.SortFunc(r.Topologies, func(a, b TopologyReport) int { return cmp.Compare(a.Name, b.Name) })
	r.Steps = r.steps(s, status)
	return r, nil
}

// plugIns lists the keys that name plug-in classes for Storm's daemons. For each, it has the built-in classes that
// gale replaces, and the consequence of any other value.
var plugIns = []struct{ key, stock, consequence string }{
	{"nimbus.blobstore.class", "LocalFsBlobStore", "gale keeps blobs on its own disks: move them to the local blob store first"},
	{"supervisor.blobstore.class", "NimbusBlobStore", "supervisors must fetch blobs from Nimbus"},
	{"storm.cluster.state.store", "ZKStateStorageFactory zookeeper_state_factory PaceMakerStateStorageFactory pacemaker_state_factory",
		"gale keeps its state only in ZooKeeper: switch back first"},
	{"storm.meta.serialization.delegate", "GzipThriftSerializationDelegate DefaultSerializationDelegate GzipBridgeThriftSerializationDelegate ZstdBridgeThriftSerializationDelegate",
		"its workers and daemons could not read the gzipped Thrift that gale writes: switch to the release's default first"},
	{"supervisor.numa.meta", "", "gale has one supervisor id for each host"},
	{"supervisor.worker.version.main.map", "", "gale starts only Storm's own main class"},
}

// configBlockers returns a message for each setting of a cluster that gale cannot honour.
func configBlockers(cfg conf.Config) (found []string) {
	if err := conf.CheckSecurity(cfg); err != nil {
		found = strings.Split(err.Error(), "\n")
	}
	if _, known := conf.SchedulerOf(cfg); !known {
		found = append(found, fmt.Sprintf("%s is %s, and gale runs no Java scheduler for JStorm: it would place new workers evenly; choose a stock one",
			conf.StormScheduler.Name, conf.StormScheduler.Get(cfg)))
	}
	for _, p := range plugIns {
		value := fmt.Sprint(cfg[p.key])
		if !slices.Contains(append(strings.Fields(p.stock), "", "<nil>", "[]", "map[]"), value[strings.LastIndex(value, ".")+1:]) {
			found = append(found, fmt.Sprintf("%s is %s, and %s", p.key, value, p.consequence))
		}
	}
	return found
}

func (s source) checkTopology(t fetchedTopology, status Status) TopologyReport {
	v := TopologyReport{Name: t.Name}
	if i := slices.IndexFunc(status.Topologies, func(p Topology) bool { return p.Name == t.Name }); i >= 0 && !s.java {
		v.Runtime = status.Topologies[i].Runtime
	}
	unwrapped := t.code
	if err := javacode.UnwrapForNative(&unwrapped, t.jar); err != nil {
		v.NeedsJava = err.Error()
	}
	switch {
	case s.old && v.NeedsJava != "":
		v.Blockers = append(v.Blockers, s.rebuildAdvice().Error())
	case s.old:
		v.Runtime = cluster.NativeRuntime
	case s.jstorm != "":
		v.Runtime = s.jstormRuntime(status)
	case s.java:
		var offered []string
		for _, sup := range status.Supervisors {
			offered = append(offered, sup.Runtimes...)
		}
		wanted := strings.TrimSuffix(jvm.Runtime(jvm.Storm, cmp.Or(t.code.StormVersion, conf.WorkerDefaultVersion.Get(t.conf))), "@")
		v.Runtime = cmp.Or(jvm.Closest(offered, wanted), wanted)
		if err := t.checkTasks(); err != nil {
			v.Blockers = append(v.Blockers, err.Error())
		}
		if javacode.HasOldPackages(&t.code) {
			v.Blockers = append(v.Blockers, javacode.ErrOldPackages.Error())
		}
	case cluster.IsNative(v.Runtime):
		err := javacode.CheckRunsOnStock(&t.code, t.conf, t.jar)
		if javacode.HasOldPackages(&t.code) && !conf.IsJStorm(s.conf) {
			err = errors.New("its shell components are wrapped in classes of Storm 0.9 or 0.10")
		}
		if err != nil {
			v.NeedsGale = err.Error()
			if len(conf.Tasks.Get(t.conf)) > 0 {
				v.NeedsGale += "; move it to stock workers first, which keeps the present numbers"
			}
		}
	}
	if v.NeedsJava != "" && jvm.Family(v.Runtime) != "" {
		v.NeedsStock = t.whyStock(v.Runtime)
	}
	return v
}

// whyStock returns why a component host cannot run the topology with this release, or "".
func (t fetchedTopology) whyStock(release string) string {
	if !jvm.CanBeHosted(release) {
		return "native workers cannot run the classes of " + release
	}
	if err := javacode.UnwrapForHost(&t.code, t.conf, t.jar, javacode.HostTraits{Release: release, HasZooKeeper: true}); err != nil {
		return err.Error()
	}
	return ""
}

// checkTasks repeats the check of a takeover: gale's numbering of the tasks must fit the executors that are
// running.
func (t fetchedTopology) checkTasks() error {
	topology, err := stormwire.ToModel(&t.code)
	if err != nil {
		return err
	}
	tasks, err := model.Number(topology, t.conf)
	if err != nil {
		return err
	}
	var placed []model.Executor
	counts := map[string]int32{}
	for _, e := range t.Executors {
		placed = append(placed, model.Executor{First: e.ExecutorInfo.TaskStart, Last: e.ExecutorInfo.TaskEnd})
		counts[model.ComponentOf(tasks, e.ExecutorInfo.TaskStart)]++
	}
	return model.CheckPlaced(tasks, counts, placed)
}

func (r Report) steps(s source, status Status) []string {
	switch {
	case s.old:
		return []string{
			"start a gale cluster beside this one, with another storm.zookeeper.root",
			"run gale migrate import HOST against it, with this cluster's Nimbus as HOST",
			"kill each topology here once its copy runs",
		}
	case s.jstorm != "":
		return s.jstormSteps()
	case !s.java:
		return []string{status.Next}
	}
	steps := []string{
		"save the state: gale migrate backup FILE",
		"on each supervisor's host, see that gale runtime list shows the runtimes above",
	}
	// This host may lack the classes, so only Nimbus's own can tell whether they load.
	for _, p := range conf.JavaPlugins(s.conf) {
		steps = append(steps, fmt.Sprintf("on each Nimbus's host, set STORM_HOME, and see that gale conf check can load %s of %s", p.Class, p.Key))
	}
	steps = append(steps,
		"stop the Java Nimbus, and start gale nimbus with the same storm.yaml",
		"host by host, stop the Java supervisor but not its workers, and start gale supervisor; gale migrate status shows what is left")
	if pacemaker.IsUsed(s.conf) {
		steps = append(steps, "keep Storm's Pacemaker running for as long as stock workers send their heartbeats to it")
	}
	return steps
}

func (r Report) String() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("Cluster: %s", r.Cluster)
	for _, blocker := range r.Blockers {
		line("  blocked: %s", blocker)
	}
	for _, v := range r.Topologies {
		line("\n%s: runs on %s", v.Name, cmp.Or(v.Runtime, "no runtime"))
		if v.NeedsJava != "" {
			line("  needs a JVM: %s", v.NeedsJava)
		}
		switch isStock := jvm.Family(v.Runtime) != ""; {
		case v.NeedsGale != "":
			line("  cannot be handed back to Storm: %s", v.NeedsGale)
		case v.NeedsStock != "":
			line("  stays on stock workers: %s", v.NeedsStock)
		case isStock && v.NeedsJava != "":
			line("  can move to gale's faster workers after the takeover: gale migrate move %s native", v.Name)
		case isStock:
			line("  needs no JVM: gale migrate move %s native", v.Name)
		}
		for _, blocker := range v.Blockers {
			line("  blocked: %s", blocker)
		}
	}
	for i, step := range r.Steps {
		if i == 0 {
			line("\nSteps:")
		}
		line("  %d. %s", i+1, step)
	}
	return text.String()
}
