package conf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/xrash/smetrics"
)

// KeyStatus says whether gale acts on a key.
type KeyStatus string

// The statuses, as gale conf check prints them.
const (
	Honoured KeyStatus = "honoured"
	NoEffect KeyStatus = "without effect"
	Misspelt KeyStatus = "misspelt"
	// Refused keys stop a daemon from starting.
	Refused KeyStatus = "refused"
)

// KeyReport is the status of one key. Its note gives the reason or, for an honoured key, a limitation.
type KeyReport struct {
	Key string `json:"key"`
	// Where is FILE:LINE, or -c.
	Where  string    `json:"where"`
	Status KeyStatus `json:"verdict"`
	Note   string    `json:"note"`
	// ReadBy says who honours the key. It has no effect on anyone else.
	ReadBy Readers `json:"readBy"`
}

// ClassifyKeys reports on each key that the sources set, in their order. A file's overridden duplicates follow its
// other keys. It fails only if the sources cannot be read.
func ClassifyKeys(s Sources) (reports []KeyReport, _ error) {
	file, auth, err := s.documents()
	if err != nil {
		return nil, err
	}
	review := func(d *document) {
		for _, name := range slices.SortedFunc(maps.Keys(d.values), func(a, b string) int { return cmp.Or(d.lines[a]-d.lines[b], cmp.Compare(a, b)) }) {
			reports = append(reports, classifyKey(name, fmt.Sprint(d.file, ":", d.lines[name]), d.values))
		}
		reports = append(reports, d.replaced...)
	}
	review(file)
	reports = append(reports, classifyEnvironment()...)
	for _, option := range s.Options {
		name, v, err := parseOption(option)
		if err != nil {
			return nil, err
		}
		reports = append(reports, classifyKey(name, "-c", Config{name: v}))
	}
	review(auth)
	return reports, nil
}

func classifyKey(name, where string, layer Config) KeyReport {
	f := KeyReport{Key: name, Where: where}
	f.Status, f.Note = statusOf(name, layer)
	if f.Status == Honoured {
		f.ReadBy = readersOf(name, layer[name])
	} else if f.Status == NoEffect && setsZooKeeperLogin(name, layer) {
		f.Status, f.ReadBy, f.Note = Honoured, Daemons, "its -D options for JAAS, Kerberos and ZooKeeper set the login to ZooKeeper"
	}
	return f
}

func statusOf(name string, layer Config) (KeyStatus, string) {
	v := layer[name]
	_, err := checkSetting(name, v)
	if err = cmp.Or(err, checkSpelling(name, v), CheckSecurity(Config{name: v})); err != nil {
		return Refused, strings.TrimLeft(strings.TrimPrefix(err.Error(), name), ": ")
	}
	if slices.Contains(knownKeys(), name) {
		return statusOfKnownKey(name, layer)
	}
	if suggestion := suggestKey(name, v); suggestion != "" && !isListedExactly(name) {
		return Misspelt, "did you mean " + suggestion + "?"
	}
	switch {
	case isDaemonPlugin(name, v) && readersOf(name, v) != 0:
		return NoEffect, "gale does not run this kind of Java plug-in, and keeps this one from the workers; a topology whose jar has the class can set the key"
	case readersOf(name, v) != 0:
		return Honoured, ""
	case strings.HasPrefix(name, "gale."):
		return Misspelt, "gale has no such key"
	}
	exactReason := ignoredReason(func(pattern string) bool { return pattern == name })
	return NoEffect, cmp.Or(exactReason, ignoredReason(func(pattern string) bool { return matches(pattern, name) }), "gale does not know it; topologies can read it")
}

// setsZooKeeperLogin reports whether a key is a daemon's childopts, with a property of ZooKeeper's client.
func setsZooKeeperLogin(name string, layer Config) bool {
	daemon, isChildopts := strings.CutSuffix(name, ".childopts")
	if !isChildopts || !slices.Contains([]string{"nimbus", "supervisor", "drpc"}, daemon) {
		return false
	}
	return slices.ContainsFunc(knownKeys(), func(key string) bool {
		_, set := lastProperty(childopts(layer, daemon), key)
		return set && matchesAny("java.security.* zookeeper.*", key)
	})
}

// isListedExactly reports whether ignoredKeys or stockReaders has this name without a wildcard. It is then a real key
// of Storm or JStorm, and not a misspelling.
func isListedExactly(name string) bool {
	return ignoredReason(func(pattern string) bool { return pattern == name }) != "" ||
		slices.ContainsFunc(stockReaders, func(family readerFamily) bool { return slices.Contains(strings.Fields(family.patterns), name) })
}

func statusOfKnownKey(name string, layer Config) (KeyStatus, string) {
	if matchesAny(componentKeys, name) {
		return NoEffect, onlyOnComponents
	}
	if slices.ContainsFunc(JavaPlugins(layer), func(p JavaPlugin) bool { return p.Key == name }) {
		return Honoured, "Nimbus runs the class in a JVM"
	} else if slices.ContainsFunc(IgnoredPlugins(layer, "nimbus"), func(p Plugin) bool { return p.Key == name }) {
		return NoEffect, "gale runs this plug-in only in Storm's dialect, and a rack mapper only for a scheduler that uses racks"
	}
	switch name {
	case nimbusHost.Name, jstormLogDir.Name:
		successor := map[string]string{nimbusHost.Name: NimbusSeeds.Name, jstormLogDir.Name: StormLogDir.Name}[name]
		if layer[successor] != nil {
			return NoEffect, successor + " takes its place"
		}
	case StormScheduler.Name:
		if _, known := SchedulerOf(layer); !known {
			return NoEffect, "gale runs no Java scheduler for JStorm, and schedules evenly"
		}
	case NimbusChildopts.Name, UIChildopts.Name:
		if len(JavaPlugins(layer)) == 0 {
			return NoEffect, "gale's daemons are no JVMs, and start one only for plug-ins"
		}
	case StateStore.Name:
		if strings.Contains(strings.ToLower(className(layer[name])), "pacemaker") {
			return Honoured, "Nimbus reads stock workers' heartbeats from Storm's Pacemaker, so keep that running"
		}
	case workerChildopts.Name, topologyChildopts.Name, workerGCChildopts.Name, topologyGCChildopts.Name:
		if limit, ignored := WorkerMemory(Config{workerChildopts.Name: layer[name]}, nil, 0); limit > 0 && len(ignored) > 0 {
			return Honoured, "a native worker takes -Xmx as its memory limit, and ignores the other options"
		}
	}
	return Honoured, ""
}

// knownKeys lists the keys that gale acts on, sorted.
var knownKeys = sync.OnceValue(func() []string {
	names := slices.AppendSeq(storeKeys(), maps.Keys(declared))
	for _, p := range securityKeys {
		names = append(names, p.key)
	}
	slices.Sort(names)
	return names
})

// suggestKey returns the known key that name is probably a misspelling of, or "". It also recognizes a key that is
// written as nested maps.
func suggestKey(name string, v any) (suggestion string) {
	plain := strings.NewReplacer("_", ".", "-", ".")
	// A short name gets less tolerance, since it is close to many keys by chance.
	closest := min(len(name)/8, 2) + 1
	for _, known := range knownKeys() {
		if len(name) > 2*len(known) {
			continue
		}
		if distance := smetrics.WagnerFischer(plain.Replace(strings.ToLower(name)), plain.Replace(strings.ToLower(known)), 1, 1, 1); distance < closest {
			suggestion, closest = known, distance
		}
	}
	if nested, ok := v.(map[string]any); ok && suggestion == "" {
		for _, inner := range slices.Sorted(maps.Keys(nested)) {
			suggestion = suggestKey(name+"."+inner, nested[inner])
			if suggestion != "" {
				break
			}
		}
	}
	return suggestion
}
