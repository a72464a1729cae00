// Package task runs one spout or bolt task on its goroutine, and restarts it when it crashes. It has the loops that
// call user code. Package flow moves the tuples, and its comment explains the terms.
//
// Start reading at [Task.Run], which runs one instance of user code after another (instance.go). The main loop of an
// instance is spout.runLoop or bolt.runLoop. The other files hold what those loops call:
//
//	executing a batch                    boltexecute.go
//	acks and fails at a spout            ackdispatcher.go
//	time-outs                            bolttimeouts.go
//	the end of the input, and a stop     senderends.go, boltflush.go
//	watermarks, timers and windows       watermarks.go, timerservice.go
//	attempts and restores                attempts.go, restore.go, spoutattempts.go
//	barriers and snapshots               barriers.go, spoutcheckpoints.go, snapshots.go
//	failed tuples, retries and poison    failures.go, retries.go, ordering.go, suspects.go
//	dead letters                         deadletters.go
//	statistics                           load.go, hotkeys.go
//
// # Terms for failed tuples
//
//   - A tuple is parked while it waits in the bolt's retry queue.
//   - A tuple is exhausted once it has failed as often as it may.
//   - A poison tuple is an exhausted one that fails although its bolt works. It becomes a dead letter.
//   - A suspect is a tuple that has caused a rollback, and may be poison. It is on trial while the bolt skips it, to
//     find out whether other tuples succeed.
//   - A poison tuple is unproven if no other tuple has succeeded to show that the bolt works.
//   - A streak is a run of tuples with one key that were given up one after another.
package task
