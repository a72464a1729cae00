package model

import (
	"slices"
)

// A PlacementConstraint asks for one worker with exactly these tasks. The scheduler chooses whatever is left zero.
type PlacementConstraint struct {
	Tasks     []int32 `thrift:"1,required"`
	Host      string  `thrift:"2,optional"`
	Node      string  `thrift:"3,optional"`
	Port      int32   `thrift:"4,optional"`
	HeapBytes int64   `thrift:"5,optional"`
	// JVM holds further options for a Java worker.
	JVM string `thrift:"6,optional"`
}

// ConstraintFor returns the constraint that applies to the worker with these executors, or a zero one.
func ConstraintFor(constraints []PlacementConstraint, executors []Executor) PlacementConstraint {
	for _, c := range constraints {
		if slices.ContainsFunc(executors, func(e Executor) bool { return e.First <= c.Tasks[0] && c.Tasks[0] <= e.Last }) {
			return c
		}
	}
	return PlacementConstraint{}
}

// TaskIDs returns the ids of each component's tasks, in order.
func TaskIDs(tasks []ComponentTasks) map[string][]int32 {
	ids := map[string][]int32{}
	for _, run := range tasks {
		for id := run.First; id <= run.Last; id++ {
			ids[run.Component] = append(ids[run.Component], id)
		}
	}
	return ids
}
