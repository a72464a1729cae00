// Package checkpointing coordinates a topology's checkpoints, and rolls the topology back to the last one after a
// failure. Start reading at coordinator.runAttempt.
//
// # Roles
//
// Each worker has a [Participant], which speaks for the worker's tasks. The worker with the topology's lowest task
// also has the coordinator. Neither needs Nimbus, unless the checkpoints are stored there. The topology runs in
// attempts: an [Attempt] lasts from a restore to the next rollback, and each batch carries the number of its attempt.
//
// The coordinator sends commands, and the participants send statuses (messages.go). Each of these states all that its
// sender has to say, and never a change. So only the latest message matters, and none needs a confirmation: the
// transport just sends the latest one again on each new connection.
//
// # An attempt
//
//  1. The coordinator waits for a status from every worker of the current assignment, and notes their process ids
//     (registry.go).
//  2. It finds the newest intact checkpoint, which is the base, and claims the log (claim.go). The claim fences every
//     earlier coordinator, and its number is the attempt's.
//  3. It sends the attempt to the participants. Each task opens a new instance, and restores its share of the base.
//  4. When all tasks have restored, the attempt starts, and the spouts emit.
//  5. The coordinator takes one checkpoint after another (checkpoints.go), with pauses in between (pacing.go).
//
// # A checkpoint
//
//  1. The coordinator sends the checkpoint's number. Each spout task emits a barrier behind its tuples so far.
//  2. Each bolt task aligns the barriers of its senders, passes the barrier on, and prepares its transaction
//     (barriers.go in package task).
//  3. Each task writes its chunks of state, and reports its TaskSnapshot. A participant tells the coordinator once
//     all of its tasks have reported.
//  4. When all participants have, the coordinator appends the manifest to the log. That completes the checkpoint.
//  5. The coordinator announces the completion. Sinks commit their transactions, and spouts get the acks that were
//     held for this checkpoint (treecheckpoints.go in package flow). If a failure comes first, the next attempt
//     commits those transactions again, from the manifest.
//
// A savepoint is a checkpoint that is copied once all tasks have committed it (savepoints.go). A worker that stops
// asks for a final checkpoint: the spouts pause at its barrier, and the attempt ends once it is committed.
//
// # A rollback
//
// An attempt ends when a task crashes or asks for a rollback, a connection loses frames, a worker restarts, the
// assignment changes, a checkpoint makes no progress for its time-out, or the log fails. The coordinator cancels the
// attempt, backs off, and begins the next. Every bolt and every Replayer gets a new instance, and inboxes drop the
// batches of other attempts. Any other spout keeps its instance, and is told that the trees which the base does not
// cover have failed, so that it replays them.
//
// # Invariants
//
//   - A checkpoint is in the log only if every task has saved a snapshot for it in the same attempt.
//   - No transaction is committed, and no held ack is released, before its checkpoint is in the log.
//   - One checkpoint is under way at a time. Its number is higher than that of any earlier checkpoint or attempt.
//   - Progress counts only for the attempt that it names. A participant ignores a command for an earlier attempt.
//   - A command names the process that it is for. So a worker that has restarted cannot join an attempt in the
//     middle, in which its predecessor has taken tuples that it lacks.
//   - Of two coordinators, only the one with the later claim can complete a checkpoint (log.go in package
//     checkpoint).
//
// The simpler designs fail. If only the failed task were restored, it would lack the tuples since the checkpoint, and
// a replay would make all other tasks count those twice. If spouts got their acks at once, they could delete records
// whose effects a rollback then undoes. And messages that describe changes would need sequence numbers, confirmations
// and a recovery of their own after each lost connection.
package checkpointing
