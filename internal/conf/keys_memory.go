package conf

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Keys: Worker memory and JVM options.
var (
	// workerChildopts holds the JVM options of all workers on a host. A native worker takes `-Xmx` as its memory limit,
	// and ignores the other options.
	workerChildopts = asWritten(optionalKey("worker.childopts", jvmOptions))
	// topologyChildopts holds one topology's JVM options. They come after worker.childopts, and so override it.
	topologyChildopts = asWritten(optionalKey("topology.worker.childopts", jvmOptions))
	// workerGCChildopts holds the JVM options for garbage collection. They come after all other options.
	workerGCChildopts = asWritten(optionalKey("worker.gc.childopts", jvmOptions))
	// topologyGCChildopts replaces worker.gc.childopts for one topology.
	topologyGCChildopts = asWritten(optionalKey("topology.worker.gc.childopts", jvmOptions))
	// workerHeapMB is a worker's heap size, in MiB, unless `-Xmx` or the resource-aware scheduler sets one. If none of
	// them is set, gale.supervisor.worker.memory.mb applies to a native worker, and Storm's has 768 MiB.
	workerHeapMB = optionalKey("worker.heap.memory.mb", amount)
	// workerMemorySize is JStorm's key for a worker's heap size, in bytes. It is used if worker.heap.memory.mb is
	// unset.
	workerMemorySize = optionalKey("worker.memory.size", amount)
)

const (
	mebibyte = 1 << 20
	// stormHeapMB is the value that Storm gives %HEAP-MEM% if no key sets the heap.
	stormHeapMB = 768
)

var heapOption = regexp.MustCompile(`^(?:-Xmx|-XX:MaxHeapSize=)(?:(\d{1,18}|%HEAP-MEM%|%LIMIT-MEM%)([kKmMgGtT]?)$)?`)

// jvmOptions splits text at white space, and leaves the items of a list whole, as Storm does.
func jvmOptions(v any) ([]string, error) {
	options, err := listOf(text)(v)
	if line, ok := v.(string); ok {
		options = strings.Fields(line)
	}
	for _, option := range options {
		if m := heapOption.FindStringSubmatch(option); m != nil && m[1] == "" {
			return nil, fmt.Errorf("%.80q is no size: write a whole number and a unit, as in -Xmx768m", option)
		}
	}
	return options, err
}

// WorkerMemory returns a native worker's memory limit in bytes, or 0 for none, and the JVM options
// that have no effect on it. grantedMB is the heap that the scheduler has set aside, or 0.
func WorkerMemory(host, topology Config, grantedMB float64) (limit int64, ignored []string) {
	heapMB := cmp.Or(grantedMB, workerHeapMB.Get(topology), workerMemorySize.Get(topology)/mebibyte, supervisorWorkerMemoryMB.Get(host))
	bytes := heapMB * mebibyte
	last, own := topologyGCChildopts.Lookup(topology)
	if !own {
		last = workerGCChildopts.Get(host)
	}
	for _, option := range slices.Concat(workerChildopts.Get(host), topologyChildopts.Get(topology), last) {
		m := heapOption.FindStringSubmatch(option)
		if m == nil {
			ignored = append(ignored, option)
			continue
		}
		size, err := strconv.ParseFloat(m[1], 64)
		if err != nil {
			size = math.Ceil(cmp.Or(heapMB, stormHeapMB))
		}
		bytes = math.Ldexp(size, 10*slices.Index([]string{"", "k", "m", "g", "t"}, strings.ToLower(m[2])))
	}
	return int64(min(bytes, 1<<62)), ignored
}
