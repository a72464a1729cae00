package conf

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// maxMisplaced bounds the warnings about one configuration.
const maxMisplaced = 20

// MisplacedInTopology returns a warning for each key that a topology sets and that has no effect with the given
// workers. It skips users' own keys, and keys that have the same value in cluster.
func MisplacedInTopology(own, cluster Config, workers Readers) []string {
	// Flux, and programs that start from Utils.readStormConfig, send all of Storm's defaults and their host's
	// storm.yaml. The user did not choose those keys, so they get no warning.
	whole := own[StormLocalDir.Name] != nil && own[NimbusThriftPort.Name] != nil && own[NimbusTaskTimeoutSecs.Name] != nil
	return misplaced(own, func(name string, v any) string {
		switch isOurs := strings.HasPrefix(name, "gale."); {
		case matchesAny(componentKeys, name):
			return onlyOnComponents
		case whole && (!isOurs || readersOf(name, v) != 0), sameValue(v, cluster[name]):
			return ""
		}
		return whyIgnored(name, v, workers)
	})
}

// MisplacedInComponent is like [MisplacedInTopology], for the configuration of a spout or a bolt.
func MisplacedInComponent(own Config, workers Readers) []string {
	return misplaced(own, func(name string, v any) string { return whyIgnored(name, v, workers) })
}

func misplaced(c Config, why func(name string, v any) string) (sentences []string) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if c[name] == nil || len(sentences) == maxMisplaced {
			continue
		}
		if reason := why(name, c[name]); reason != "" {
			sentences = append(sentences, fmt.Sprintf("%.200q has no effect: %s", name, reason))
		}
	}
	return sentences
}

func sameValue(a, b any) bool {
	a, _ = normalize(a, 0)
	b, _ = normalize(b, 0)
	return reflect.DeepEqual(mapLeaves(a, asFloat), mapLeaves(b, asFloat))
}

func whyIgnored(name string, v any, workers Readers) string {
	isOurs := strings.HasPrefix(name, "gale.")
	switch by := readersOf(name, v); {
	case by&(workers|Clients) != 0:
		// A client's keys are not misplaced, since -c options also tell the client how to reach the cluster.
		return ""
	case by == Daemons:
		return "only daemons read it, from their storm.yaml"
	case by != 0:
		return fmt.Sprintf("it is for %s, and not for %s", by, workers)
	case !isOurs && (!strings.HasPrefix(name, "topology.") || isListedExactly(name)):
		return ""
	}
	if suggestion := suggestKey(name, v); suggestion != "" {
		return "did you mean " + suggestion + "?"
	} else if isOurs {
		return "gale has no such key"
	}
	return ""
}
