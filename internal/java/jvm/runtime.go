// Package jvm holds what the stock workers of Storm and JStorm have in common: the names of their runtimes, such
// as storm@2.8.3 (runtime.go), the search for their installs on a host (install.go), and the [Launcher] interface
// through which a supervisor starts them.
package jvm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// The families of stock workers.
const (
	Storm  = "storm"
	JStorm = "jstorm"
)

// Runtime returns a name such as storm@2.8.3.
func Runtime(family, version string) string { return family + "@" + version }

// hostedPrefix begins the name of a runtime whose native workers have a JVM as their component host.
const hostedPrefix = "native+"

// Hosted returns the runtime, such as native+storm@2.8.3, whose native workers run Java tasks with a release's classes.
func Hosted(release string) string { return hostedPrefix + release }

// IsHosted reports whether a runtime is a result of [Hosted].
func IsHosted(runtime string) bool { return strings.HasPrefix(runtime, hostedPrefix) }

// Release returns the release whose classes a hosted runtime uses. It returns any other runtime as it is.
func Release(runtime string) string { return strings.TrimPrefix(runtime, hostedPrefix) }

// CanBeHosted reports whether the component host has an adapter for a release.
func CanBeHosted(release string) bool {
	return Family(release) == Storm && !Before(release, 1, 2) && Before(release, 3) ||
		Family(release) == JStorm && !Before(release, 2, 1) && Before(release, 3)
}

// Family returns the family of a runtime, or "" if the runtime has no stock workers.
func Family(runtime string) string {
	if family, _, _ := strings.Cut(runtime, "@"); family == Storm || family == JStorm {
		return family
	}
	return ""
}

// Version returns what follows the @ of a runtime.
func Version(runtime string) string {
	_, version, _ := strings.Cut(runtime, "@")
	return version
}

// Numbers returns the leading numbers of a runtime's version, without a vendor's suffix.
func Numbers(runtime string) (numbers []int) {
	for part := range strings.SplitSeq(Version(runtime), ".") {
		suffix := strings.TrimLeft(part, "0123456789")
		n, err := strconv.Atoi(strings.TrimSuffix(part, suffix))
		if err == nil {
			numbers = append(numbers, n)
		}
		if err != nil || suffix != "" {
			break
		}
	}
	return numbers
}

// Before reports whether a runtime is older than the version with these numbers.
func Before(runtime string, numbers ...int) bool {
	return slices.Compare(Numbers(runtime), numbers) < 0
}

// compatible reports whether the offered runtime can run a topology that wants another. Releases of Storm are
// interchangeable within a major version, and those of JStorm within a minor one. A wanted runtime without a
// version accepts every release of its family.
func compatible(offered, wanted string) bool {
	if IsHosted(offered) && IsHosted(wanted) {
		offered, wanted = Release(offered), Release(wanted)
	}
	family := Family(wanted)
	if family == "" || family != Family(offered) {
		return offered == wanted
	}
	line := 1
	if family == JStorm {
		line = 2
	}
	return commonNumbers(offered, wanted) >= min(line, len(Numbers(wanted)))
}

// commonNumbers counts the leading version numbers that two runtimes share.
func commonNumbers(a, b string) (count int) {
	x, y := Numbers(a), Numbers(b)
	for count < min(len(x), len(y)) && x[count] == y[count] {
		count++
	}
	return count
}

// Serves reports whether any of the offered runtimes is compatible with the wanted one.
func Serves(offered []string, wanted string) bool {
	return slices.Contains(offered, wanted) || slices.ContainsFunc(offered, func(o string) bool { return compatible(o, wanted) })
}

// Closest returns the compatible runtime whose version is closest to the wanted one, or "" if none is offered. Of
// those that are equally close, it takes the newest.
func Closest(offered []string, wanted string) (best string) {
	if slices.Contains(offered, wanted) {
		return wanted
	}
	for _, o := range offered {
		if compatible(o, wanted) && (best == "" || cmp.Or(commonNumbers(o, wanted)-commonNumbers(best, wanted), slices.Compare(Numbers(o), Numbers(best))) > 0) {
			best = o
		}
	}
	return best
}
