// Package runner keeps each slot's worker in line with the slot's assignment, like Storm's Slot threads.
// A [Pool] has one runner for each port. A runner is a goroutine that feeds events to a [slot.Machine], and
// carries out what the machine decides. Start reading at the method run.
//
// # The life of a slot
//
// A port gets its runner with its first assignment or adopted worker, and keeps it until the supervisor stops.
//
//  1. [Pool.Assign] stores the slot's wanted assignment, and wakes the runner.
//  2. The machine says Launch. The launch runs in the background, since a download or an install may take minutes.
//     If the wanted job changes meanwhile, the machine says Abort, and the launch's context is cancelled. The
//     launch may succeed all the same. Its worker then counts as started, and is terminated in the next step.
//  3. While the worker runs, a background step waits for its process. Each heartbeat moves the machine's deadline,
//     and a worker that misses the deadline is killed. Changes that need no restart are passed on to the running
//     worker: activation, a new epoch of the assignment, controls, and new versions of blobs.
//  4. If the wanted job changes, or a restart is requested, the worker gets SIGTERM, and its process
//     group gets SIGKILL when the grace period is over.
//  5. When the process has ended and its descendants have been killed, the runner reaps it. It spools the
//     worker's unsent errors, unregisters it, deletes its files, fails its dumps, and only then tells the machine.
//  6. An end that the slot did not ask for, and a failed launch, are reported as an error of the topology and to
//     Nimbus, unless the worker left because its peers know a newer one. The machine launches again after a back-off.
//
// These invariants hold:
//
//   - A slot has at most one background step, either a launch or a wait for the process. The machine says Launch only
//     when it is empty, which only the result of that step brings about. So a new worker never meets
//     the old one's port, cgroup or files.
//   - Only the runner's goroutine asks the machine for actions, starts launches, and signals the worker. Other
//     goroutines only record facts (an assignment, a heartbeat, a restart request) under the runner's lock, and wake it.
//   - A wake-up carries no data. The channel holds one token, and the runner reads all state again after each, so
//     wake-ups can merge but none is lost, and no sender blocks.
//   - A heartbeat counts only for the worker that sent it. A worker is unregistered before the machine learns of its
//     end, and a heartbeat checks the registration under the runner's lock. Otherwise a late heartbeat could cut
//     the successor's time to start down to the much shorter time between two heartbeats.
//   - When its context ends, a runner waits for its background step and returns. It signals nothing, so the worker
//     runs on, and the next supervisor adopts it.
//
// The simpler design, a loop that launches, waits and cleans up in sequence, could not react to a kill during a long
// download. Letting each caller start or stop the process itself would let a new assignment, a missed
// heartbeat and a crash all act on one process at once.
package runner
