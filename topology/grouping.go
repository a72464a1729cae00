package topology

import (
	"slices"

	"github.com/gale/gale/internal/model"
)

// Grouping says which tasks of a bolt get each tuple of a stream. Pass one to [BoltSpec.From].
type Grouping struct {
	declared   model.Grouping
	newChooser func(tasks []int) Chooser
}

func grouping(kind model.GroupingKind, fields ...string) Grouping {
	return Grouping{declared: model.Grouping{Kind: kind, Fields: slices.Clone(fields)}}
}

// Shuffle sends tuples to the tasks in turn, and skips the tasks that are behind.
func Shuffle() Grouping { return grouping(model.Shuffle) }

// Fields sends all tuples with equal values in these fields to one task, which is the task that Storm would choose.
// The values also make the tuple's [Key]. Their kinds count: Int32(5) and Int64(5) are different keys.
func Fields(field string, more ...string) Grouping {
	return grouping(model.Fields, append([]string{field}, more...)...)
}

// PartialKey is like [Fields], but splits each key between two tasks, which evens out hot keys. Its tuples have no
// [Key].
func PartialKey(field string, more ...string) Grouping {
	return grouping(model.PartialKey, append([]string{field}, more...)...)
}

// All sends each tuple to every task.
func All() Grouping { return grouping(model.All) }

// Global sends all tuples to the task with the lowest id.
func Global() Grouping { return grouping(model.Global) }

// None says that any task will do. It works as [Shuffle] does.
func None() Grouping { return grouping(model.None) }

// Direct lets the sender choose the task, with [Stream.To]. The stream must be declared with DirectStream.
func Direct() Grouping { return grouping(model.Direct) }

// LocalOrShuffle shuffles among the bolt's tasks in the sender's worker, or among all of them if that worker has
// none.
func LocalOrShuffle() Grouping { return grouping(model.LocalOrShuffle) }

// LocalFirst is like LocalOrShuffle, but turns to other workers when the local tasks are behind.
func LocalFirst() Grouping { return grouping(model.LocalFirst) }

// Chooser returns the ids of the tasks that get a tuple. It must not keep or change values.
type Chooser func(values []Value) []int

// Custom lets a function choose the tasks. Each sender calls newChooser for a [Chooser] of its own, and passes it the
// ids of the bolt's tasks in rising order.
func Custom(newChooser func(tasks []int) Chooser) Grouping {
	g := grouping(model.Custom)
	g.newChooser = newChooser
	return g
}
