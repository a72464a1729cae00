package sink

import (
	"crypto/sha256"
	"fmt"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

func info(task *topology.Task) *taskinfo.Info { return (*taskinfo.Task)(task).Info() }

// InputFields returns the fields of each stream that a bolt reads.
func InputFields(task *topology.Task) [][]string {
	return info(task).Topology.InputFields(info(task).Component)
}

// Digest is 16 hex digits that stand for texts, where those would not be allowed.
func Digest(texts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}

// Namespace tells the task's transactions from those of other bolts, and of other topologies.
// It stays when a topology resumes under its name, which so can abort what the killed one has left.
func Namespace(task *topology.Task) string { return Digest(info(task).Lineage, task.Component()) }

// StoppedNamespace returns the [Namespace] that the bolt had in a killed topology, while this one is starting from
// a savepoint or a checkpoint of that. Call it in the first Begin: the restored transactions are then committed, and any others there can be aborted.
func StoppedNamespace(task *topology.Task) (namespace string, ok bool) {
	lineage := info(task).StoppedLineage()
	return Digest(lineage, task.Component()), lineage != ""
}

// ExactlyOnce reports whether the task's sink must write in transactions.
func ExactlyOnce(task *topology.Task) bool { return conf.ExactlyOnce.Get(task.Conf()) }

// StoreDeadLetter keeps a record that a sink finds to be bad only when it commits.
func StoreDeadLetter(task *topology.Task, record topology.Value, reason error) {
	info(task).StoreDeadLetter(flow.DeadLetter{Kind: flow.Rejected, Reason: reason, Record: value.Value(record)})
}
