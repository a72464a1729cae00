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

// InputFields returns the field names of each stream that the task's bolt reads.
func InputFields(task *topology.Task) [][]string {
	return info(task).Topology.InputFields(info(task).Component)
}

// Digest returns a hash of the texts as 16 hex digits. It is stable between releases, and is for the names of files and
// transactions, where the texts themselves may be too long or have illegal characters.
func Digest(texts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}

// Namespace returns 16 hex digits that distinguish this bolt's transactions from those of other bolts and other
// topologies. All tasks of the bolt share it. It stays the same when a topology resumes under its old name, so the new
// topology can abort the transactions that the killed one has left.
func Namespace(task *topology.Task) string { return Digest(info(task).Lineage, task.Component()) }

// StoppedNamespace returns the [Namespace] that the bolt had in a killed topology, while this topology is starting from
// that one's savepoint or checkpoint. Otherwise ok is false. Call it in the first Begin. By then the restored
// transactions are committed, so any others in that namespace can be aborted.
func StoppedNamespace(task *topology.Task) (namespace string, ok bool) {
	lineage := info(task).StoppedLineage()
	return Digest(lineage, task.Component()), lineage != ""
}

// ExactlyOnce reports whether the topology is exactly-once, so that its sinks should write in transactions.
func ExactlyOnce(task *topology.Task) bool { return conf.ExactlyOnce.Get(task.Conf()) }

// StoreDeadLetter stores a record as a dead letter. It is for a [Transactional] store that finds bad rows only in
// Commit, when their tuples have already been acked.
func StoreDeadLetter(task *topology.Task, record topology.Value, reason error) {
	info(task).StoreDeadLetter(flow.DeadLetter{Kind: flow.Rejected, Reason: reason, Record: value.Value(record)})
}
