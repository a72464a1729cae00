package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/compat/stockworker"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/process"
)

// A foundling is a worker that a Java supervisor has started.
type foundling struct {
	jvm.RecordedWorker
	family string
}

// process returns nil if the worker has ended. One that was still starting at the survey had noted no pid.
func (f foundling) process(mark string) *process.Group {
	if len(f.Pids) == 0 {
		return process.Find("-Dworker.id="+f.ID, mark)
	}
	return process.FindAmong(f.Pids, f.ID, mark)
}

// readEstates sets the node's id, which is that of the Java supervisor that it replaces, if any.
func (n *node) readEstates() (err error) {
	estates := map[jvm.Launcher]jvm.LocalState{}
	var inherited string
	for _, launcher := range []jvm.Launcher{stockworker.NewLauncher(n.cfg)} {
		if err := launcher.RestrictAccess(); err != nil {
			n.log.Warn("cannot close the files of an earlier supervisor to other users", "error", err)
		}
		estate, err := launcher.ReadLocalState()
		if err != nil {
			n.log.Warn("cannot use the files of an earlier supervisor, so no workers of its family run here; move them away, or choose another "+
				conf.StormLocalDir.Name, "family", launcher.Family(), "error", err)
			continue
		}
		estates[launcher], inherited = estate, cmp.Or(inherited, estate.Node)
	}
	file := filepath.Join(n.dir, idFile)
	n.id, err = loadID(file, inherited)
	if err != nil {
		return err
	}
	n.launchers, n.sharesID = map[string]jvm.Launcher{}, inherited == n.id
	for launcher, estate := range estates {
		if estate.Node != "" && estate.Node != n.id {
			n.log.Warn("a Java supervisor with another id has used this folder, so no workers of its family run here; to take its place, delete "+
				file, "family", launcher.Family(), "id", estate.Node)
			continue
		}
		n.launchers[launcher.Family()] = launcher
		for _, found := range estate.Workers {
			n.foundlings = append(n.foundlings, foundling{found, launcher.Family()})
		}
	}
	return nil
}

// requirePredecessorGone tells a Java supervisor that runs from one that was killed, whose node lingers, by its heartbeats.
func (n *node) requirePredecessorGone(ctx context.Context) error {
	if !n.sharesID {
		return nil
	}
	first, err := n.state.Supervisors.JavaHeartbeat(ctx, n.id)
	deadline := time.Now().Add(2*conf.SupervisorHeartbeatFrequencySecs.Duration(n.cfg) + time.Second)
	for last := first; err == nil && last != 0 && time.Now().Before(deadline) && backoff.Sleep(ctx, 200*time.Millisecond); {
		last, err = n.state.Supervisors.JavaHeartbeat(ctx, n.id)
		if last != 0 && last != first {
			return fmt.Errorf("the Java supervisor %s still runs from %s: stop it, but not its workers, and then start this one",
				n.id, conf.StormLocalDir.Get(n.cfg))
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// inherit adopts the workers of a Java supervisor, once Nimbus has said what they are for.
// One that is no longer wanted is adopted too, so that its slot stops it.
func (n *node) inherit(life context.Context, topologies []gale.TopologyWork) {
	for _, f := range n.foundlings {
		n.mu.Lock()
		known, taken := n.workers[f.ID] != nil, n.runners[f.Slot.Port] != nil
		n.mu.Unlock()
		if known {
			continue
		}
		o := n.orderOf(f, topologies)
		group := f.process(n.workerDir(f.ID))
		if group == nil {
			if err := n.removeStock(f.ID, o); err != nil {
				n.log.Warn("cannot delete a worker's files", "error", err)
			}
			continue
		}
		if taken {
			n.log.Warn("a worker of the Java supervisor shares its port with one of ours, and is left alone", "pid", group.Pid, "port", f.Slot.Port)
			continue
		}
		w := n.register(f.ID, record{Version: recordVersion, order: o, Incarnation: n.nextSerial()})
		w.group, w.limits = group, n.limits(nil)
		err := errors.Join(os.MkdirAll(w.dir, 0o700), writeJSON(filepath.Join(w.dir, identityFile), group.Identity), writeJSON(filepath.Join(w.dir, recordFile), w.record))
		if err != nil {
			w.log.Warn("cannot store a worker's orders", "error", err)
		}
		w.log.Info("adopted a worker of the Java supervisor", "pid", group.Pid)
		n.startRunner(life, o.Port, w)
	}
	n.foundlings = nil
}

// orderOf returns the order that a worker fulfils, or one of no epoch.
func (n *node) orderOf(f foundling, topologies []gale.TopologyWork) order {
	byFirst := func(a, b model.Executor) int { return cmp.Compare(a.First, b.First) }
	for _, work := range topologies {
		o := order{Work: work, Port: f.Slot.Port}
		slot := o.slot(n.id)
		if work.ID == f.Work.ID && jvm.Family(work.Runtime) == f.family &&
			slices.Equal(slices.SortedFunc(slices.Values(slot.Executors), byFirst), slices.SortedFunc(slices.Values(f.Slot.Executors), byFirst)) {
			o.Since = slot.Since
			return o
		}
	}
	return order{Work: gale.TopologyWork{ID: f.Work.ID, Runtime: f.family}, Port: f.Slot.Port}
}
