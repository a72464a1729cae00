package admission

import (
	"cmp"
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

// chooseRuntime decides between native workers and a release of the stock workers. If the topology can do without
// Java, it also replaces the Java wrappers of shell components in code by plain shell components.
func (p Policy) chooseRuntime(code *storm.StormTopology, cfg conf.Config, jarPath string) (string, error) {
	unwrapped := *code
	needsJava := javacode.UnwrapForNative(&unwrapped, jarPath)
	if needsJava == nil {
		*code = unwrapped
	}
	family, asked := p.Client.Family(), conf.TopologyRuntime.Get(cfg)
	needsNative := javacode.CheckRunsOnStock(code, cfg, jarPath)
	if family == jvm.Storm && javacode.HasOldPackages(code) {
		needsNative = javacode.ErrOldPackages
	}
	wanted, offered := wantedRuntime(family, code, cfg), runtimesOf(p.Supervisors)
	if jvm.Version(asked) != "" {
		wanted = asked
	}
	stock := jvm.Closest(offered, wanted)
	mixed := slices.ContainsFunc(p.Supervisors, cluster.Supervisor.IsJava)

	switch {
	case p.NoJava != nil && asked == "" && needsJava != nil:
		return "", fmt.Errorf("%w, and %w", needsJava, p.NoJava)
	case p.NoJava != nil && asked == "":
		return cluster.NativeRuntime, nil
	case asked == cluster.NativeRuntime:
		return asked, needsJava
	case asked == "" && needsJava == nil && (!mixed || needsNative != nil || stock == ""):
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
		if class, ok := strings.CutPrefix(run.Component, model.MetricsPrefix); ok && jvm.Family(runtime) == jvm.Storm && jvm.Before(runtime, 2) {
			tasks[i].Component = "__metrics" + class
		}
	}
	return tasks, err
}

// gatherKryo puts what the components register with Kryo into the topology's configuration, where a stock worker reads it.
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

// SystemNeeds returns the record's needs with those of the system components. In a native worker they need
// nothing.
func SystemNeeds(r cluster.Record, cfg conf.Config) cluster.Needs {
	needs := r.Needs
	needs.PerExecutor = maps.Clone(needs.PerExecutor)
	for _, run := range r.Tasks {
		if !strings.HasPrefix(run.Component, "__") {
			continue
		}
		delete(needs.PerExecutor, run.Component)
		if jvm.Family(r.Runtime) != "" {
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
