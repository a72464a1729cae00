package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/compat/javacode"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// runtimeChoice is a topology's runtime. If Java code gets stock workers without having asked for them, whyStock says
// why.
type runtimeChoice struct {
	name     string
	whyStock error
}

// chooseRuntime decides between native workers, with or without a JVM as their component host, and a release of the
// stock workers. It also unwraps the shell components in code that native workers will run without Java.
func (p Policy) chooseRuntime(code *storm.StormTopology, cfg conf.Config, jarPath string) (runtimeChoice, error) {
	unwrapped := *code
	needsJava := javacode.UnwrapForNative(&unwrapped, jarPath)
	if needsJava == nil {
		*code = unwrapped
	}
	asked := conf.TopologyRuntime.Get(cfg)
	var whyStock error
	if needsJava != nil && (asked == "" || cluster.IsNative(asked)) {
		if p.NoJava != nil && !jvm.IsHosted(asked) {
			return runtimeChoice{}, fmt.Errorf("%w, and %w", needsJava, p.NoJava)
		}
		var hosted string
		hosted, whyStock = p.chooseHost(code, cfg, jarPath)
		if whyStock == nil {
			return runtimeChoice{name: hosted}, nil
		} else if asked != "" {
			return runtimeChoice{}, fmt.Errorf("%w, and native workers cannot run that, because %w", needsJava, whyStock)
		}
	}
	name, err := p.chooseWithoutHost(code, cfg, jarPath, needsJava)
	if err != nil && whyStock != nil && errors.Is(err, javacode.ErrNeedsNative) {
		err = fmt.Errorf("%w; but they cannot, because %w", err, whyStock)
	}
	return runtimeChoice{name, whyStock}, err
}

// chooseHost returns the runtime whose component host runs the topology's Java code, or why there is none.
func (p Policy) chooseHost(code *storm.StormTopology, cfg conf.Config, jarPath string) (string, error) {
	family, asked := p.Client.Family(), conf.TopologyRuntime.Get(cfg)
	wanted := wantedRuntime(family, code, cfg)
	if jvm.IsHosted(asked) {
		wanted = jvm.Release(asked)
	}
	offered := runtimesOf(p.Supervisors)
	for i, name := range offered {
		offered[i] = jvm.Release(name)
	}
	release := jvm.Closest(offered, wanted)
	lacksHost := func(s cluster.Supervisor) bool {
		return jvm.Serves(s.Runtimes, release) && !jvm.Serves(s.Runtimes, jvm.Hosted(release))
	}
	switch {
	case family == jvm.Storm && javacode.HasOldPackages(code):
		return "", javacode.ErrOldPackages
	case release == "":
		return "", fmt.Errorf("no supervisor has an install of %s", wanted)
	case !jvm.CanBeHosted(release):
		return "", fmt.Errorf("gale runs the classes of Storm 1.2 and 2 and of JStorm 2.1 and later, and not those of %s", release)
	case asked == "" && slices.ContainsFunc(p.Supervisors, cluster.Supervisor.IsJava):
		return "", errors.New("a Java supervisor is left in the cluster")
	case asked == "" && slices.ContainsFunc(p.Supervisors, lacksHost):
		return "", errors.New("a supervisor has an older version of gale")
	case !jvm.Serves(runtimesOf(p.Supervisors), jvm.Hosted(release)):
		return "", errors.New("the supervisors are Storm's, or have an older version of gale")
	}
	unwrapped := *code
	if err := javacode.UnwrapForHost(&unwrapped, cfg, jarPath, javacode.HostTraits{Release: release, HasZooKeeper: conf.EmbeddedStore.Get(p.Conf) == ""}); err != nil {
		return "", err
	}
	*code = unwrapped
	return jvm.Hosted(release), nil
}

// chooseWithoutHost decides between native workers without a JVM, and stock workers. needsJava says why the former
// cannot run the topology, or is nil.
func (p Policy) chooseWithoutHost(code *storm.StormTopology, cfg conf.Config, jarPath string, needsJava error) (string, error) {
	family, asked := p.Client.Family(), conf.TopologyRuntime.Get(cfg)
	needsNative := javacode.CheckRunsOnStock(code, cfg, jarPath)
	if family == jvm.Storm && javacode.HasOldPackages(code) {
		needsNative = javacode.ErrOldPackages
	}
	wanted, offered := wantedRuntime(family, code, cfg), slices.DeleteFunc(runtimesOf(p.Supervisors), jvm.IsHosted)
	if jvm.Version(asked) != "" {
		wanted = asked
	}
	stock := jvm.Closest(offered, wanted)
	mixed := slices.ContainsFunc(p.Supervisors, cluster.Supervisor.IsJava)
	switch {
	case cluster.IsNative(asked), asked == "" && needsJava == nil && (p.NoJava != nil || !mixed || needsNative != nil || stock == ""):
		return cluster.NativeRuntime, nil
	case asked != "" && jvm.Family(asked) != family:
		return "", fmt.Errorf("%s is %s, but the topology comes from a client of %s", conf.TopologyRuntime.Name, asked, family)
	case needsNative != nil && needsJava != nil:
		return "", fmt.Errorf("%w, but %w", needsJava, needsNative)
	case needsNative != nil:
		return "", needsNative
	case stock == "":
		if jvm.Version(wanted) == "" {
			wanted += "@VERSION"
		}
		return "", fmt.Errorf("%w; no supervisor runs %s (they have: %s): set %s_HOME for them, or run gale runtime install %[2]s on their hosts",
			cmp.Or(needsJava, fmt.Errorf("%s is set", conf.TopologyRuntime.Name)), wanted, cmp.Or(strings.Join(offered, ", "), "none"), strings.ToUpper(family))
	}
	return stock, nil
}

// reason returns whyStock as it is stored.
func (c runtimeChoice) reason() string {
	if c.whyStock == nil {
		return ""
	}
	return c.whyStock.Error()
}

func wantedRuntime(family string, code *storm.StormTopology, cfg conf.Config) string {
	if version := cmp.Or(code.StormVersion, conf.WorkerDefaultVersion.Get(cfg)); version != "" {
		return jvm.Runtime(family, version)
	}
	return family
}

func runtimesOf(supervisors []cluster.Supervisor) (runtimes []string) {
	for _, s := range supervisors {
		runtimes = append(runtimes, s.Runtimes...)
	}
	slices.Sort(runtimes)
	return slices.Compact(runtimes)
}

// number is [model.Number] for a runtime. Storm 1 writes no underscore after the prefix of a metrics consumer's
// id.
func number(t *model.Topology, cfg conf.Config, runtime string) ([]model.ComponentTasks, error) {
	tasks, err := model.Number(t, cfg)
	for i, run := range tasks {
		if class, ok := strings.CutPrefix(run.Component, model.MetricsPrefix); ok && jvm.Family(jvm.Release(runtime)) == jvm.Storm && jvm.Before(runtime, 2) {
			tasks[i].Component = model.MetricsStream + class
		}
	}
	return tasks, err
}

// gatherKryo puts what the components register with Kryo into the topology's configuration, where a JVM reads it.
func gatherKryo(t *model.Topology, cfg conf.Config) {
	const registerKey, decoratorsKey = "topology.kryo.register", "topology.kryo.decorators"
	classes, decorators := map[string]any{}, []any{}
	gather := func(c conf.Config) {
		items, isList := c[registerKey].([]any)
		if !isList {
			items = []any{c[registerKey]}
		}
		for _, item := range items {
			switch item := item.(type) {
			case string:
				classes[item] = nil
			case map[string]any:
				maps.Copy(classes, item)
			}
		}
		items, _ = c[decoratorsKey].([]any)
		for _, item := range items {
			if name, ok := item.(string); ok && !slices.Contains(decorators, item) {
				decorators = append(decorators, name)
			}
		}
	}
	for _, c := range t.Components {
		gather(c.Conf)
	}
	gather(cfg)
	cfg[registerKey], cfg[decoratorsKey] = classes, decorators
}

// SystemNeeds returns the record's needs with those of the system components. In a worker without a JVM they
// need nothing. A JVM gets the heap that Storm would give it, which counts the ackers.
func SystemNeeds(r cluster.Record, cfg conf.Config) cluster.Needs {
	needs := r.Needs
	needs.PerExecutor = maps.Clone(needs.PerExecutor)
	for _, run := range r.Tasks {
		if !strings.HasPrefix(run.Component, "__") {
			continue
		}
		delete(needs.PerExecutor, run.Component)
		if jvm.Family(jvm.Release(r.Runtime)) != "" {
			amounts := map[string]float64{}
			cluster.AddResources(amounts, conf.SystemResources(cfg, run.Component))
			needs.PerExecutor[run.Component] = amounts
		}
	}
	return needs
}

// sharedMemory lists, by component, the regions that it uses.
func sharedMemory(code *storm.StormTopology) map[string][]storm.SharedMemory {
	var shared map[string][]storm.SharedMemory
	for id, names := range code.ComponentToSharedMemory {
		if shared == nil {
			shared = map[string][]storm.SharedMemory{}
		}
		for _, name := range names {
			shared[id] = append(shared[id], code.SharedMemory[name])
		}
	}
	return shared
}

// describe returns the record of a topology, without its blobs and files.
func describe(code *storm.StormTopology, cfg conf.Config, runtime string) (r cluster.Record, t *model.Topology, err error) {
	r = cluster.Record{
		Runtime:            runtime,
		Spouts:             slices.Sorted(maps.Keys(code.Spouts)),
		MessageTimeoutSecs: int32(conf.TopologyMessageTimeoutSecs.Get(cfg)),
		Readers:            readersOf(cfg),
		ExactlyOnce:        conf.ExactlyOnce.Get(cfg),
		Replay:             cfg[conf.ReplayTo.Name] != nil,
		AutoscaleSecs:      autoscaleSecs(cfg),
		CodeVersion:        1,
		StormVersion:       code.StormVersion,
	}
	t, err = stormwire.ToModel(code)
	if err != nil {
		return r, nil, err
	}
	r.Tasks, err = number(t, cfg, runtime)
	if err != nil {
		return r, nil, err
	}
	r.Needs, err = Needs(t, cfg)
	r.Needs.Shared = sharedMemory(code)
	r.Needs = SystemNeeds(r, cfg)
	return r, t, err
}
