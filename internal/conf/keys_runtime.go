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

// Keys of the stock workers that run Java topologies.
var (
	// TopologyRuntime chooses a topology's workers: native, storm or jstorm, the last two with an optional @VERSION.
	// Unset, it follows from the topology and the client that submits it.
	TopologyRuntime = optionalKey("gale.runtime", runtimeName)
	// RuntimeHomes lists installs of Storm or JStorm, besides those of STORM_HOME and JSTORM_HOME.
	RuntimeHomes = optionalKey("gale.runtime.homes", listOf(text))
	// RuntimeDir is the directory of the runtimes that gale installs. Unset, it is .gale/runtimes in the user's home.
	RuntimeDir = optionalKey("gale.runtime.dir", text)
	// RuntimeJavaHomes gives a runtime, or a prefix such as storm@1, another Java than that of JAVA_HOME.
	RuntimeJavaHomes = optionalKey("gale.runtime.java.homes", mapOf(text))
	// WorkerClassPaths gives the class path of the workers of further versions of Storm.
	WorkerClassPaths = optionalKey("supervisor.worker.version.classpath.map", mapOf(text))
	// WorkerDefaultVersion is the version of Storm for a topology whose client names none.
	WorkerDefaultVersion = optionalKey("supervisor.worker.default.version", text)
	// TopologyClassPath is added to the end of a stock worker's class path.
	TopologyClassPath = asWritten(optionalKey("topology.classpath", listOf(text)))
	// TopologyClassPathBeginning is added to its start, if the next key allows it.
	TopologyClassPathBeginning = asWritten(optionalKey("topology.classpath.beginning", listOf(text)))
	// ClassPathBeginningEnabled lets topologies put their classes ahead of Storm's.
	ClassPathBeginningEnabled = optionalKey("storm.topology.classpath.beginning.enabled", boolean)
	// JavaLibraryPath is where a stock worker looks for native libraries, after its resources. Unset, it is Storm's default.
	JavaLibraryPath = asWritten(optionalKey("java.library.path", listOf(text)))
	// Log4jDir holds a stock worker's worker.xml. Unset, it is log4j2 in the install.
	Log4jDir = optionalKey("storm.log4j2.conf.dir", text)
)

func runtimeName(v any) (string, error) {
	name, _ := v.(string)
	if ok, _ := regexp.MatchString(`^(native|j?storm(@\d[\w.-]{0,63})?)$`, name); !ok {
		return "", fmt.Errorf("want native, storm, jstorm or a name such as storm@2.8.3, not %s", describe(v))
	}
	return name, nil
}

// stormChildopts are those of Storm's default JVM options that every JVM accepts.
var stormChildopts = []string{"-Xmx%HEAP-MEM%m", "-XX:+HeapDumpOnOutOfMemoryError", "-XX:HeapDumpPath=artifacts/heapdump"}

// WorkerOptions returns the JVM options of a stock worker. It replaces the memory placeholders, such as %HEAP-MEM%,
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

// Keys that say what the system components of a stock worker ask for. Unset, they are those of any component.
var (
	// ackerCPU is the CPU of each acker.
	ackerCPU = optionalKey("topology.acker.cpu.pcore.percent", amount)
	// ackerHeapMB is its heap, in MiB.
	ackerHeapMB = optionalKey("topology.acker.resources.onheap.memory.mb", amount)
	// ackerOffHeapMB is its other memory.
	ackerOffHeapMB = optionalKey("topology.acker.resources.offheap.memory.mb", amount)
	// consumerCPU is the CPU of each metrics consumer.
	consumerCPU = optionalKey("topology.metrics.consumer.cpu.pcore.percent", amount)
	// consumerHeapMB is its heap, in MiB.
	consumerHeapMB = optionalKey("topology.metrics.consumer.resources.onheap.memory.mb", amount)
	// consumerOffHeapMB is its other memory.
	consumerOffHeapMB = optionalKey("topology.metrics.consumer.resources.offheap.memory.mb", amount)
	// WorkerMinCPU is the least CPU that is noted for a worker of Storm 2.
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
