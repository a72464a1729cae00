package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/process"
)

// adopt takes over the live workers of earlier supervisors, and removes what is left of the others.
func (n *node) adopt() ([]*worker, error) {
	root := filepath.Join(n.dir, workersFolder)
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	var adopted []*worker
	var work []gale.TopologyWork
	kept, ports := map[string]bool{}, map[int32]bool{}
	for _, entry := range entries {
		dir := n.workerDir(entry.Name())
		var r record
		err := readJSON(filepath.Join(dir, recordFile), &r)
		if r.Version > recordVersion {
			return nil, fmt.Errorf("%s was written by a newer gale; run that version, or stop its workers and delete the folder", dir)
		}
		if err != nil || ports[r.Port] {
			continue
		}
		group := findWorker(dir)
		if group == nil {
			n.spool(r.order, workerlink.ReadHeld(filepath.Join(dir, heldFile))...)
			n.reportFault(r.order, "ended while its supervisor was away", n.readCrash(r))
			if err := errors.Join(n.cgroups.Remove(cgroupName(r.Port)), n.removeStock(entry.Name(), r.order)); err != nil {
				n.log.Warn("cannot delete a worker's files", "error", err)
			}
			continue
		}
		w := n.register(entry.Name(), r)
		w.group, w.limits = group, n.limits(nil)
		if spec, err := workerlink.ReadSpec(filepath.Join(dir, specFile)); err == nil {
			w.limits = n.limits(spec.Conf)
		} else if r.isStock() {
			w.limits.Heartbeat = max(w.limits.Heartbeat, r.Silence)
		}
		adopted, work = append(adopted, w), append(work, r.Work)
		kept[dir], ports[r.Port] = true, true
	}

	process.KillMarked(func(dir string) bool { return filepath.Dir(dir) == root && !kept[dir] })
	for _, entry := range entries {
		if dir := n.workerDir(entry.Name()); !kept[dir] {
			if err := os.RemoveAll(dir); err != nil {
				return nil, err
			}
		}
	}
	// All other code goes, since it may not have reached the disk before a power cut.
	return adopted, n.code.Keep(work)
}

// findWorker returns the live worker that has this folder, or nil.
func findWorker(dir string) *process.Group {
	var id process.Identity
	if readJSON(filepath.Join(dir, identityFile), &id) != nil {
		id = process.Identity{}
	}
	return process.Adopt(id, dir)
}

// StopWorkers stops the workers of cfg's storm.local.dir with all their descendants,
// and returns their number. A supervisor that is running starts them again.
func StopWorkers(ctx context.Context, cfg conf.Config) (stopped int, _ error) {
	return stopWorkers(ctx, cfg, func(record) bool { return true })
}

// StopNativeWorkers is like StopWorkers, but leaves the JVMs, which a Java supervisor can adopt.
func StopNativeWorkers(ctx context.Context, cfg conf.Config) (stopped int, _ error) {
	return stopWorkers(ctx, cfg, func(r record) bool { return !r.isStock() })
}

func stopWorkers(ctx context.Context, cfg conf.Config, pick func(record) bool) (stopped int, _ error) {
	root, err := filepath.Abs(filepath.Join(conf.StormLocalDir.Get(cfg), ownFolder, workersFolder))
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("no supervisor has used %s; check %s", conf.StormLocalDir.Get(cfg), conf.StormLocalDir.Name)
	} else if err != nil {
		return 0, err
	}
	entries, err := os.ReadDir(root)
	var stopping errgroup.Group
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		var r record
		_ = readJSON(filepath.Join(dir, recordFile), &r) // Without a record, it counts as native.
		group := findWorker(dir)
		if group == nil || !pick(r) {
			continue
		}
		stopped++
		stopping.Go(func() error {
			return group.Stop(ctx, conf.SupervisorWorkerShutdownSleepSecs.Duration(cfg), maxKillWait)
		})
	}
	return stopped, errors.Join(err, stopping.Wait())
}
