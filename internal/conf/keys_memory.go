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

// Keys that give a worker its memory limit.
var (
	// workerChildopts holds options for a JVM. Of these, a native worker takes -Xmx as its memory limit.
	workerChildopts = asWritten(optionalKey("worker.childopts", jvmOptions))
	// topologyChildopts holds a topology's options, which follow those.
	topologyChildopts = asWritten(optionalKey("topology.worker.childopts", jvmOptions))
	// workerGCChildopts holds the options that come last.
	workerGCChildopts = asWritten(optionalKey("worker.gc.childopts", jvmOptions))
	// topologyGCChildopts replaces those for one topology.
	topologyGCChildopts = asWritten(optionalKey("topology.worker.gc.childopts", jvmOptions))
	// workerHeapMB is the limit, in MiB, of a worker with no -Xmx and no grant. Unset, there is none.
	workerHeapMB = optionalKey("worker.heap.memory.mb", amount)
	// workerMemorySize is the same in bytes, as JStorm has it.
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
	heapMB := cmp.Or(grantedMB, workerHeapMB.Get(topology), workerMemorySize.Get(topology)/mebibyte)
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
