// Package topology is what a gale program is written against.
//
// A [Topology] connects spouts, which bring tuples in, to bolts, which work on
// them. Each runs as one or more tasks, and each task has an instance and a
// goroutine of its own, so an instance needs no locks. A [Grouping] says which
// tasks of a bolt get a tuple.
//
// Delivery is at least once. A spout emits a tuple with an id. Whatever a bolt
// emits is anchored to its input, and the input is acked when the bolt returns
// nil. When the whole tree is acked the spout hears Ack; when any of it fails,
// or time runs out, the spout hears Fail and can emit the tuple again.
//
// [Windowed], [State] and [Timers] keep something for each key. Checkpoints make that
// outlast failures, and [Topology.ExactlyOnce] extends them to the sinks.
//
// Pass the topology to worker.Main to run it, and to workertest.Run to test it.
package topology
