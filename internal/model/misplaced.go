package model

import (
	"fmt"

	"github.com/gale/gale/internal/conf"
)

// maxMisplaced bounds the warnings about one topology.
const maxMisplaced = 50

// MisplacedKeys returns a sentence for each key of a topology or its components that has no effect under a runtime.
// own is what the client sets, and cluster what holds without that.
func MisplacedKeys(t *Topology, own, cluster conf.Config, runtime string) []string {
	workers := conf.WorkersOf(runtime)
	sentences := conf.MisplacedInTopology(own, cluster, workers)
	for _, c := range t.Components {
		for _, sentence := range conf.MisplacedInComponent(c.Conf, workers) {
			sentences = append(sentences, fmt.Sprintf("on %s %q, %s", c.Role, c.ID, sentence))
		}
		if len(sentences) >= maxMisplaced {
			return sentences[:maxMisplaced]
		}
	}
	return sentences
}
