// Package adopt finds the workers that an earlier gale supervisor left running, so that a restart or an upgrade
// of the supervisor disturbs no topology. Package takeover does the same for the workers of a Java supervisor.
//
// # Adoption after a restart
//
// A worker has a session of its own and writes its output to files, so it does not notice that its supervisor ends.
// The supervisor may be killed at any moment, so nothing is saved at shutdown. Instead a launch keeps this order,
// and writes each file atomically:
//
//  1. It saves the worker's record, with the assignment, in the worker's new directory.
//  2. It starts the process, with the path of that directory in its environment. This mark passes to all descendants.
//  3. It saves the process's identity, which is its id and its start time.
//
// The record is rewritten before the worker sees any change to its assignment. The directory is deleted
// only after the worker and its descendants have ended.
//
// [Adopter.Adopt] runs under the lock on the supervisor's directory, before any slot has a runner and before
// the worker link opens. For each worker's directory it finds one of these cases:
//
//   - A record, and a live process with the saved identity. The worker is adopted.
//   - A record and no identity, after a crash between steps 2 and 3. The oldest leader of a process group that
//     has the mark is the worker, and is adopted.
//   - A record and no live process. The worker's unsent errors and its end are reported, and its files are deleted.
//   - No readable record, or the record of a port that already has an adopted worker. The directory is deleted.
//   - A record of a newer version. The supervisor refuses to start, since it cannot tell what that worker needs.
//
// Before it deletes any directory, Adopt kills every process whose mark names a worker of this supervisor that was
// not adopted. That includes the orphaned children of dead workers, and workers whose directory has vanished.
//
// An adopted worker's slot wants the assignment in the record until Nimbus answers, and the worker gets the full
// start time-out for its first heartbeat. It is not the new supervisor's child, so its end is noticed
// by polling, and its exit code is unknown.
//
// A plain pid file would not do. After a reboot or a long outage the id may belong to an unrelated process, which
// would be taken for the worker and in the end be killed. And a crash between the fork and the write of the
// file would leave a worker that nobody knows, holding its port for ever.
package adopt

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/cleanup"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/errorspool"
	"github.com/gale/gale/supervisor/internal/isolation"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// Adopter adopts the workers in one supervisor's directory.
type Adopter struct {
	Conf      conf.Config
	Dir       localdir.Dir
	Workers   *worker.Registry
	Runtimes  workerruntime.Set
	Isolation *isolation.Policy
	Code      *code.Cache
	Cleaner   *cleanup.Cleaner
	Errors    *errorspool.Spool
}

// Adopt registers and returns the workers that are still running, and removes what is left of the others.
// The caller gives each returned worker a runner.
func (a *Adopter) Adopt() ([]*worker.Worker, error) {
	root := a.Dir.Workers()
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	var adopted []*worker.Worker
	var work []gale.TopologyWork
	kept, ports := map[string]bool{}, map[int32]bool{}
	for _, entry := range entries {
		id, dir := entry.Name(), a.Dir.Worker(entry.Name())
		record, err := worker.ReadRecord(dir)
		if record.Version > worker.RecordVersion {
			return nil, fmt.Errorf("%s was written by a newer gale; run that version, or stop its workers and delete the folder", dir)
		}
		if err != nil || ports[record.Port] {
			continue
		}
		group := worker.FindProcess(dir)
		if group == nil {
			a.reapDead(id, record)
			continue
		}
		w := a.Workers.Add(id, record, a.Isolation.LazyOwner(record.Assignment))
		w.Process = group
		w.Timeouts = worker.Timeouts(a.Conf, a.Runtimes.For(record.Assignment).RequestedTimeout(w))
		adopted = append(adopted, w)
		work = append(work, record.Work)
		kept[dir], ports[record.Port] = true, true
	}

	process.KillMarked(func(dir string) bool { return filepath.Dir(dir) == root && !kept[dir] })
	for _, entry := range entries {
		if dir := a.Dir.Worker(entry.Name()); !kept[dir] {
			if err := os.RemoveAll(dir); err != nil {
				return nil, err
			}
		}
	}
	// Code that no running worker uses is deleted, since a power cut may have left it incomplete.
	return adopted, a.Code.Keep(work)
}

// reapDead reports a worker that ended while no supervisor was running, and cleans up outside its directory.
func (a *Adopter) reapDead(id string, record worker.Record) {
	a.Errors.Add(record.Assignment, worker.ReadUnsentErrors(a.Dir.Worker(id))...)
	a.Errors.AddWorkerError(record.Assignment, "ended while its supervisor was away", a.Runtimes.For(record.Assignment).ReadCrash(record))
	a.Cleaner.RemoveRemains(id, record.Assignment)
}
