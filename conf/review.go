package conf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// Verdict says what gale makes of a key.
type Verdict string

// The verdicts.
const (
	Honoured Verdict = "honoured"
	NoEffect Verdict = "without effect"
	Misspelt Verdict = "misspelt"
	// Refused keys stop a daemon from starting.
	Refused Verdict = "refused"
)

// Finding is the verdict on one key. Its note gives the reason, or a limit of an honoured key.
type Finding struct {
	Key string `json:"key"`
	// Where is FILE:LINE, or -c.
	Where   string  `json:"where"`
	Verdict Verdict `json:"verdict"`
	Note    string  `json:"note"`
}

// Review judges each key that the sources set, in their order, and then a file's repeated ones. It fails only if they cannot be read.
func Review(s Sources) (findings []Finding, _ error) {
	file, auth, err := s.documents()
	if err != nil {
		return nil, err
	}
	review := func(d *document) {
		for _, name := range slices.SortedFunc(maps.Keys(d.values), func(a, b string) int { return cmp.Or(d.lines[a]-d.lines[b], cmp.Compare(a, b)) }) {
			verdict, note := judge(name, d.values)
			findings = append(findings, Finding{name, fmt.Sprint(d.file, ":", d.lines[name]), verdict, note})
		}
		findings = append(findings, d.replaced...)
	}
	review(file)
	for _, option := range s.Options {
		name, v, err := parseOption(option)
		if err != nil {
			return nil, err
		}
		verdict, note := judge(name, Config{name: v})
		findings = append(findings, Finding{name, "-c", verdict, note})
	}
	review(auth)
	return findings, nil
}

func judge(name string, layer Config) (Verdict, string) {
	v := layer[name]
	_, err := checkValue(name, v)
	if err = cmp.Or(err, checkSpelling(name, v), CheckProtection(Config{name: v})); err != nil {
		return Refused, strings.TrimLeft(strings.TrimPrefix(err.Error(), name), ": ")
	}
	if _, ok := declared[name]; ok {
		return judgeDeclared(name, layer)
	}
	if slices.Contains(readNames(), name) {
		return Honoured, ""
	}
	if why := idleReason(func(pattern string) bool { return pattern == name }); why != "" {
		return NoEffect, why
	}
	if meant := meantName(name, v); meant != "" {
		return Misspelt, "did you mean " + meant + "?"
	}
	return NoEffect, cmp.Or(idleReason(func(pattern string) bool { return matches(pattern, name) }), "gale does not know it; topologies can read it")
}

func judgeDeclared(name string, layer Config) (Verdict, string) {
	switch name {
	case nimbusHost.Name, jstormLogDir.Name:
		successor := map[string]string{nimbusHost.Name: NimbusSeeds.Name, jstormLogDir.Name: StormLogDir.Name}[name]
		if layer[successor] != nil {
			return NoEffect, successor + " takes its place"
		}
	case StormScheduler.Name:
		if _, known := SchedulerOf(layer); !known {
			return NoEffect, "gale runs no Java scheduler, and schedules evenly"
		}
	case TopologyMetricsConsumers.Name:
		return NoEffect, "consumers take task ids, but a native worker runs no Java class"
	case workerChildopts.Name, topologyChildopts.Name, workerGCChildopts.Name, topologyGCChildopts.Name:
		switch limit, ignored := WorkerMemory(Config{workerChildopts.Name: layer[name]}, nil, 0); {
		case limit == 0:
			return NoEffect, "it has no -Xmx, and a native worker ignores collector flags and other options of a JVM"
		case len(ignored) > 0:
			return Honoured, "-Xmx is the memory limit; a native worker ignores the other options"
		}
	}
	return Honoured, ""
}

// readNames lists the keys that gale acts on, sorted.
func readNames() []string {
	names := slices.AppendSeq(storeKeys(), maps.Keys(declared))
	for _, p := range protections {
		names = append(names, p.key)
	}
	slices.Sort(names)
	return names
}

// meantName returns the key that gale would have read in place of this one, or "".
func meantName(name string, v any) (meant string) {
	plain := strings.NewReplacer("_", ".", "-", ".")
	// A short name is close to many by chance.
	closest := min(len(name)/8, 2) + 1
	for _, known := range readNames() {
		if len(name) > 2*len(known) {
			continue
		}
		if distance := smetrics.WagnerFischer(plain.Replace(strings.ToLower(name)), plain.Replace(strings.ToLower(known)), 1, 1, 1); distance < closest {
			meant, closest = known, distance
		}
	}
	if nested, ok := v.(map[string]any); ok && meant == "" {
		for _, inner := range slices.Sorted(maps.Keys(nested)) {
			if meant = meantName(name+"."+inner, nested[inner]); meant != "" {
				break
			}
		}
	}
	return meant
}
