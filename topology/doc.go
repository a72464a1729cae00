// Package topology is the API for writing gale programs: spouts, bolts, groupings, keyed state, timers, windows and
// joins.
//
// # Topologies
//
// A [Topology] connects spouts, which bring tuples in, to bolts, which process them. A [Tuple] is a list of named
// fields, and each field is a [Value]. Each spout or bolt runs as one or more tasks. A task has its own instance and
// its own goroutine, so an instance needs no locks. A [Grouping] says which tasks of a bolt get a tuple.
//
// A [Spout] and a [Bolt] each need only one method. They get more calls by implementing optional interfaces, such as
// [Opener], [Failer] and [Ticker]. A method that has the name of an optional one and another signature is reported as
// an error, since it would never be called.
//
// Pass the topology to worker.Main to run or submit it, and to workertest.Run to test it.
//
// # Acks and replays
//
// Delivery is at least once. A spout emits a tuple with an id, by [SpoutCollector.Track]. Whatever a bolt emits is
// anchored to its input, so the spout's tuple becomes the root of a tuple tree. A bolt's input is acked when Execute
// returns nil. When the whole tree is acked, the spout's Ack is called. When any tuple of it fails, or
// topology.message.timeout.secs runs out, the spout's Fail is called, and the spout can emit the tuple again.
//
// # State and time
//
// [State] keeps a value for each key, [Timers] calls the bolt back for a key at a set time, and [Windowed] aggregates
// each key's tuples in windows. Timers and windows go by [ProcessingTime] or by [EventTime], which needs watermarks;
// see [SpoutSpec.Watermarks]. [ListState] and [MapState] hold large collections. [IntervalJoin], [WindowJoin],
// [LatestJoin], [RegularJoin], [TopN], [WindowTopN] and [Deduplicate] make further stateful bolts.
//
// A topology that uses any of these takes checkpoints, and rolls back to the last one after a crash. If its spouts
// are [Replayer]s, they are rolled back with the state. [Topology.ExactlyOnce] extends that guarantee to what the
// sinks write; see [Committer].
//
// # Errors
//
// An error from Execute fails one tuple. A panic, or an error from another method, crashes the task, which goes on
// with a new instance after a pause. A record that can never be processed belongs among the dead letters; see
// [Collector.Reject].
package topology
