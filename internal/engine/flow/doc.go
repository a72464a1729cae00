// Package flow is gale's data plane. It moves tuples between tasks in batches, limits what is in flight with
// credits, and tracks tuple trees until they are acked. It runs no task and opens no socket: worker/internal/task
// has the loops that call it, and worker/internal/transport carries its batches between workers.
//
// # The way of a tuple
//
//  1. User code emits through a collector of package topology, which is the task's [Outbox] under another name
//     (outbox.go).
//  2. [Outbox.Emit] follows the stream's [Route], whose groupers pick the destination tasks (emit.go, route.go).
//     The [Graph] has resolved the names of streams and fields beforehand (graph.go).
//  3. The tuple is appended to the output buffer for that task. The buffer's [Batch] leaves when it is full, when
//     the task runs out of work, or when a timer finds the task blocked (outputbuffer.go, pacer.go).
//  4. The batch spends credit from the task's [OutputGate]. A sender with no credit left waits, which is how
//     backpressure travels upstream (credit.go, backpressure.go, debloat.go).
//  5. A [BatchReceiver] takes the batch: the [Inbox] of a task in this worker, or the transport. The inbox wakes
//     its task through a [Notifier] (inbox.go, notifier.go).
//  6. The bolt's [Cursor] walks the batch, and lends each [Tuple] to Execute (cursor.go, tuple.go). Releasing the
//     batch then returns its credit.
//  7. The cursor acks each tuple when it moves on. Acks go in batches of their own to the spout task's
//     [AckTracker], which does the job of Storm's acker (acks.go, acktracker.go).
//
// A bolt that needs a tuple after Execute has returned calls [Tuple.Keep]. [PendingInputs] accounts for such kept
// tuples (pendinginputs.go), and the bolt's other goroutines emit and ack through its [AsyncCollector] (async.go).
// Watermarks, checkpoint barriers and the end of input travel among the tuples as a [ControlEvent] (control.go).
//
// # Terms
//
//   - A tuple is tracked if it belongs to at least one tuple tree. A plain batch has only untracked tuples of one
//     stream, and needs no data per tuple beside the values.
//   - A tuple is borrowed while Execute runs, kept after [Tuple.Keep], and finished once it is acked or failed.
//   - An instance is one object of user code. A task that crashes goes on with a new instance.
//   - An attempt is one execution of a topology that takes checkpoints, from a restore to the next rollback. Its
//     number is 0 if there are no checkpoints.
//   - The owner of an outbox, a buffer or a counter is the one goroutine that may write to it without a lock.
//
// # Protocols
//
// Each concurrent protocol is explained in one place:
//
//	publishing a part-filled batch, and the timed flush   outputbuffer.go
//	waiting and waking                                    notifier.go
//	credits                                               credit.go
//	turns of busy spouts                                  turns.go
//	ack tracking                                          acktracker.go
//	acks and checkpoints                                  treecheckpoints.go
//	the watermark hold                                    pendinginputs.go
//	one struct as outbox, cursor and collector            outbox.go
//
// # Lock order
//
// AsyncCollector.emitMu, AsyncCollector.ackMu, then PendingInputs.mu or AckTracker.mu, then Outbox.mu, then the
// lock of a BatchReceiver. No other lock of this package is taken under debloater.mu, turnQueue.mu or
// Notifier.mu.
package flow
