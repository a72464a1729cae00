package conf

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Keys: Java runtimes and stock workers.
var (
	// TopologyRuntime chooses the workers that run a topology. `native` means gale's own, with a JVM for any Java code.
	// `storm` and `jstorm` mean stock workers, and may name a version, as in `storm@2.8.3`. `native+storm@2.8.3` names
	// the version whose classes native workers use. If it is unset, Nimbus chooses native workers where it can.
	TopologyRuntime = optionalKey("gale.runtime", runtimeName)
	// RuntimeHomes lists directories in which Storm or JStorm is installed, in addition to `STORM_HOME` and
	// `JSTORM_HOME`.
	RuntimeHomes = optionalKey("gale.runtime.homes", listOf(text))
	// RuntimeDir is the directory into which `gale runtime install` puts runtimes. If it is unset, it is
	// `.gale/runtimes` in the user's home directory.
	RuntimeDir = optionalKey("gale.runtime.dir", text)
	// RuntimeJavaHomes maps a runtime, or a prefix such as `storm@1`, to the Java home that its workers use in place of
	// `JAVA_HOME`.
	RuntimeJavaHomes = optionalKey("gale.runtime.java.homes", mapOf(text))
	// WorkerClassPaths maps further versions of Storm to the class paths of their workers.
	WorkerClassPaths = optionalKey("supervisor.worker.version.classpath.map", mapOf(text))
	// WorkerDefaultVersion is the version of Storm that runs a topology whose client names no version.
	WorkerDefaultVersion = optionalKey("supervisor.worker.default.version", text)
	// TopologyClassPath lists entries that are added to the end of the class path of a worker's JVM.
	TopologyClassPath = asWritten(optionalKey("topology.classpath", listOf(text)))
	// TopologyClassPathBeginning lists entries that are added to the start of the class path of a worker's JVM. It is
	// ignored unless storm.topology.classpath.beginning.enabled is set.
	TopologyClassPathBeginning = asWritten(optionalKey("topology.classpath.beginning", listOf(text)))
	// ClassPathBeginningEnabled lets topologies use topology.classpath.beginning to put their classes ahead of Storm's.
	ClassPathBeginningEnabled = optionalKey("storm.topology.classpath.beginning.enabled", boolean)
	// JavaLibraryPath lists the directories in which a worker's JVM looks for native libraries, after the topology's
	// resources. If it is unset, Storm's default applies.
	JavaLibraryPath = asWritten(optionalKey("java.library.path", listOf(text)))
	// Log4jDir is the directory of `worker.xml`, the Log4j configuration of a worker's JVM. If it is unset, it is `log4j2`
	// in Storm's install directory.
	Log4jDir = optionalKey("storm.log4j2.conf.dir", text)
)

func runtimeName(v any) (string, error) {
	name, _ := v.(string)
	if ok, _ := regexp.MatchString(`^(native|(native\+)?j?storm(@\d[\w.-]{0,63})?)$`, name); !ok {
		return "", fmt.Errorf("want native, storm, jstorm or a name such as storm@2.8.3, not %s", describe(v))
	}
	return name, nil
}

// stormChildopts are those of Storm's default JVM options that every JVM accepts.
var stormChildopts = []string{"-Xmx%HEAP-MEM%m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=artifacts/heapdump"}

// WorkerOptions returns the JVM options of a worker. It replaces the memory placeholders, such as %HEAP-MEM%,
// with what the scheduler has granted or else with the configured sizes. pairs lists further placeholders, each
// followed by its value.
func WorkerOptions(host, topology Config, heapMB, offHeapMB float64, pairs ...string) []string {
	first, set := workerChildopts.Lookup(host)
	if !set {
		first = stormChildopts
	}
	last, own := topologyGCChildopts.Lookup(topology)
	if !own {
		last = workerGCChildopts.Get(host)
	}
	heapMB = cmp.Or(heapMB, workerHeapMB.Get(topology), workerMemorySize.Get(topology)/mebibyte, stormHeapMB)
	whole := func(mb float64) string { return strconv.FormatFloat(math.Ceil(mb), 'f', 0, 64) }
	placeholders := strings.NewReplacer(append(pairs, "%HEAP-MEM%", whole(heapMB), "%OFF-HEAP-MEM%", whole(offHeapMB), "%LIMIT-MEM%", whole(heapMB+offHeapMB))...)
	var options []string
	for _, option := range slices.Concat(first, topologyChildopts.Get(topology), last) {
		if strings.TrimSpace(option) != "" {
			options = append(options, placeholders.Replace(option))
		}
	}
	return options
}

// Keys: Resources of ackers and metrics consumers. They apply to Storm's workers. If an acker's or a consumer's
// key is unset, the matching key of all components applies, such as topology.component.cpu.pcore.percent.
var (
	// ackerCPU is the CPU that each acker requests, where 100 is one core.
	ackerCPU = optionalKey("topology.acker.cpu.pcore.percent", amount)
	// ackerHeapMB is the heap memory that each acker requests, in MiB.
	ackerHeapMB = optionalKey("topology.acker.resources.onheap.memory.mb", amount)
	// ackerOffHeapMB is the off-heap memory that each acker requests, in MiB.
	ackerOffHeapMB = optionalKey("topology.acker.resources.offheap.memory.mb", amount)
	// consumerCPU is the CPU that each metrics consumer requests, where 100 is one core.
	consumerCPU = optionalKey("topology.metrics.consumer.cpu.pcore.percent", amount)
	// consumerHeapMB is the heap memory that each metrics consumer requests, in MiB.
	consumerHeapMB = optionalKey("topology.metrics.consumer.resources.onheap.memory.mb", amount)
	// consumerOffHeapMB is the off-heap memory that each metrics consumer requests, in MiB.
	consumerOffHeapMB = optionalKey("topology.metrics.consumer.resources.offheap.memory.mb", amount)
	// WorkerMinCPU is the least CPU that an assignment records for a worker of Storm 2, where 100 is one core.
	WorkerMinCPU = optionalKey("storm.worker.min.cpu.pcore.percent", amount)
)

// SystemResources returns the resources that each executor of a system component requests, under the names of the
// topology.component.* keys.
func SystemResources(c Config, component string) map[string]float64 {
	var own []Key[float64]
	if component == "__acker" {
		own = []Key[float64]{ackerCPU, ackerHeapMB, ackerOffHeapMB}
	} else if strings.HasPrefix(component, "__metrics") {
		own = []Key[float64]{consumerCPU, consumerHeapMB, consumerOffHeapMB}
	}
	amounts := map[string]float64{}
	for i, common := range []Key[float64]{ComponentCPU, ComponentHeapMB, ComponentOffHeapMB} {
		amounts[common.Name] = common.Get(c)
		if own != nil {
			if amount, set := own[i].Lookup(c); set {
				amounts[common.Name] = amount
			}
		}
	}
	maps.Copy(amounts, ComponentResourcesMap.Get(c))
	return amounts
}
