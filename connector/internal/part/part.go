// Package part is what all connectors need of their topology and their task.
package part

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/blueprint"
	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/internal/taskinfo"
	"github.com/gale/gale/internal/value"
	"github.com/gale/gale/topology"
)

// Refuse makes a mistake in a component's settings one of its topology. Nil is none.
func Refuse(t *topology.Topology, id string, mistake error) {
	if mistake != nil {
		(*blueprint.Blueprint)(t).Refuse(fmt.Errorf("connector %q: %w", id, mistake))
	}
}

// Need returns a mistake unless a setting is given.
func Need(name string, given bool) error {
	if !given {
		return fmt.Errorf("%s is not set", name)
	}
	return nil
}

func info(task *topology.Task) *taskinfo.Info { return (*taskinfo.Task)(task).Info() }

// Declared returns the fields of one of the task's streams, or nil.
func Declared(task *topology.Task, stream string) []string {
	if s := info(task).Component.Stream(stream); s != nil {
		return s.Fields
	}
	return nil
}

// IsRead reports whether any bolt subscribes to one of the task's streams.
func IsRead(task *topology.Task, stream string) bool { return info(task).IsRead(stream) }

// InputFields returns the fields of each stream that a bolt reads.
func InputFields(task *topology.Task) (fields [][]string) {
	for _, in := range info(task).Component.Inputs {
		if source := info(task).Topology.Component(in.Component); source != nil && source.Stream(in.Stream) != nil {
			fields = append(fields, source.Stream(in.Stream).Fields)
		}
	}
	return fields
}

// Require checks that every input of a bolt has these fields. Empty names are passed over.
func Require(task *topology.Task, names ...string) error {
	for _, fields := range InputFields(task) {
		for _, name := range names {
			if name != "" && !slices.Contains(fields, name) {
				return fmt.Errorf("the connector is to use the field %q, but one of its inputs has only %q", name, fields)
			}
		}
	}
	return nil
}

// Names returns the names of a tuple's fields.
func Names(in topology.Tuple) []string { return flow.Tuple(in).Stream().Fields }

// Whole returns a tuple as a map of its fields.
func Whole(in topology.Tuple) topology.Value { return topology.Value(flow.Tuple(in).AsMap()) }

// Digest is 16 hex digits that stand for texts, where those would not be allowed.
func Digest(texts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}

// Namespace tells the task's transactions from those of other bolts, and of other topologies.
// It stays when a topology resumes under its name, which so can abort what the killed one has left.
func Namespace(task *topology.Task) string { return Digest(info(task).Lineage, task.Component()) }

// ExactlyOnce reports whether the task's sink must write in transactions.
func ExactlyOnce(task *topology.Task) bool { return conf.ExactlyOnce.Get(task.Conf()) }

// Replay returns the period that gale replay has submitted the topology for, if it has.
func Replay(task *topology.Task) (from, to time.Time, replays bool) {
	first, _ := conf.ReplayFrom.Lookup(task.Conf())
	last, replays := conf.ReplayTo.Lookup(task.Conf())
	return time.UnixMilli(first), time.UnixMilli(last), replays
}

// Timeout is the time for which a tuple's tree may stay open.
func Timeout(task *topology.Task) time.Duration { return info(task).MessageTimeout }

// StoreDeadLetter keeps a record that a sink finds to be bad only when it commits.
func StoreDeadLetter(task *topology.Task, record topology.Value, why error) {
	info(task).StoreDeadLetter(flow.DeadLetter{Kind: flow.Rejected, Reason: why, Record: value.Value(record)})
}

// MetricValue returns what one of the task's metrics is, which outlasts its restarts.
func MetricValue(task *topology.Task, name string) float64 {
	return info(task).Metrics.Snapshot()[name]
}
