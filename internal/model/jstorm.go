package model

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/javahash"
)

// MasterID is JStorm's system component that relays heartbeats and metrics. In a native worker it is idle.
const MasterID = "__topology_master"

func jstormSystemTasks(cfg conf.Config) map[string]int {
	ackers, set := conf.TopologyAckerExecutors.Lookup(cfg)
	if !set {
		ackers = 1
	}
	return map[string]int{AckerID: ackers, MasterID: 1}
}

// numberingOrder lists the components as their tasks follow each other.
func numberingOrder(t *Topology, counts map[string]int, cfg conf.Config) []string {
	ids := slices.SortedFunc(maps.Keys(counts), compareAsJava)
	if !conf.IsJStorm(cfg) {
		return ids
	}
	declared := map[Role][]string{}
	for _, c := range t.Components {
		declared[c.Role] = append(declared[c.Role], c.ID)
	}
	return append(inHashMapOrder(declared[Bolt], AckerID, MasterID, "__system"), inHashMapOrder(declared[Spout])...)
}

// inHashMapOrder is the order of a HashMap of Java 8 that was sized for the declared ids, and then given the added ones too.
// Declared ids that share a bucket are sorted; in JStorm they follow the order in which the client has put them.
func inHashMapOrder(declared []string, added ...string) []string {
	buckets := uint32(1) << bits.Len(uint(max(len(declared), 1)-1))
	ids := append(slices.SortedFunc(slices.Values(declared), compareAsJava), added...)
	for uint32(len(ids)) > buckets*3/4 {
		buckets *= 2
	}
	bucket := func(id string) uint32 {
		hash := uint32(javahash.String(id))
		return (hash ^ hash>>16) % buckets
	}
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(bucket(a), bucket(b)) })
	return ids
}
