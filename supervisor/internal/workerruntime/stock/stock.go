// Package stock is the [workerruntime.Runtime] of stock workers, the JVM workers of the systems that gale replaces.
//
// Such a worker does not know gale. It reads its topology from storm.local.dir, talks to ZooKeeper itself, and
// writes its heartbeats to files. The layout of those files and the command line differ between the families of
// stock workers, and are behind [jvm.Launcher]. Start reading at [Runtime.Command].
package stock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/crash"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// Runtime runs stock workers.
type Runtime struct {
	Conf   conf.Config
	NodeID string
	// ThriftPort is the port of the supervisor's Thrift service, which the workers of Storm 2 call.
	ThriftPort int32
	// Launcher is that of the cluster's family. It is nil if that family's files in storm.local.dir cannot be used.
	Launcher jvm.Launcher
}

// Handles implements [workerruntime.Runtime].
func (*Runtime) Handles(name string) bool { return jvm.Family(name) != "" }

// canLaunch reports whether this supervisor has the launcher for a runtime's family.
func (r *Runtime) canLaunch(name string) bool {
	return r.Launcher != nil && r.Launcher.Family() == jvm.Family(name)
}

// Offered implements [workerruntime.Runtime]. It looks for installs at each call, so that a new one needs no restart.
func (r *Runtime) Offered() []string {
	if conf.EmbeddedStore.Get(r.Conf) != "" {
		return nil // A stock worker needs ZooKeeper.
	}
	return slices.DeleteFunc(jvm.Runtimes(jvm.Installs(r.Conf)), func(name string) bool { return !r.canLaunch(name) })
}

func (r *Runtime) jvmWorker(id string, a worker.Assignment) jvm.Worker {
	slot := a.Slot(r.NodeID)
	slot.Port = a.Port // A worker that was taken over may no longer be in the topology's assignment.
	return jvm.Worker{ID: id, Work: a.Work, Slot: slot, SupervisorPort: r.ThriftPort}
}

func jvmCode(t *code.Topology) jvm.Code { return jvm.Code{Dir: t.Dir, Conf: t.Conf} }

// Environment implements [workerruntime.Runtime].
func (*Runtime) Environment(_ context.Context, s workerruntime.Setup) ([]string, error) {
	return slices.Concat(s.Env, s.TopologyEnvironment()), nil
}

// Command implements [workerruntime.Runtime].
func (r *Runtime) Command(ctx context.Context, l workerruntime.Launch) (none workerruntime.Command, _ error) {
	a := l.Worker.Assignment()
	install, err := r.chooseInstall(a.Work.Runtime)
	if err != nil {
		return none, err
	}
	// The JVM's logging library owns the worker's log, so its stderr goes to a file of its own.
	stderr, err := l.OpenLog(artifacts.JVMStderr)
	if err != nil {
		return none, err
	}
	stderrStart, err := stderr.Seek(0, io.SeekEnd)
	if err != nil {
		return none, err
	}
	err = l.Worker.UpdateRecord(func(record *worker.Record) {
		record.StderrStart = &stderrStart
		record.HeartbeatTimeout = l.Worker.Timeouts.Heartbeat
	})
	if err != nil {
		return none, err
	}
	w := r.jvmWorker(l.Worker.ID, a)
	if err := r.Launcher.Localize(w, jvmCode(l.Topology)); err != nil {
		return none, err
	}
	command, err := r.Launcher.Command(w, jvmCode(l.Topology), install)
	if err != nil {
		return none, err
	}
	if l.Owner != nil && command.Writes == nil {
		return none, fmt.Errorf("the workers of %s cannot run as another user; remove %s to run them", a.Work.Runtime, conf.RunWorkerAsUser.Name)
	}
	if err := errors.Join(l.Owner.GrantRead(command.Reads...), l.Owner.GrantWrite(command.Writes...)); err != nil {
		return none, err
	}
	options, dropped, err := jvm.FilterGCFlags(ctx, install.Java, command.Options)
	if err != nil {
		return none, err
	}
	if len(dropped) > 0 {
		for _, log := range []*slog.Logger{l.Worker.Log, slog.New(slog.NewTextHandler(l.Log, nil))} {
			log.Warn("leaving out collector flags that this JVM lacks", "java", install.Java, "flags", strings.Join(dropped, " "))
		}
	}
	return workerruntime.Command{
		Program: install.Java,
		Args:    slices.Concat(options, command.Args),
		Dir:     command.Dir,
		Env:     command.Env,
		Stderr:  stderr,
	}, nil
}

func (r *Runtime) chooseInstall(name string) (jvm.Install, error) {
	if !r.canLaunch(name) {
		return jvm.Install{}, fmt.Errorf("this supervisor cannot run %s: its storm.local.dir is not that of a supervisor of this family", name)
	}
	return jvm.Require(r.Conf, name)
}

// UpdateBlobs implements [workerruntime.Runtime].
func (r *Runtime) UpdateBlobs(workerID string, a worker.Assignment, topology *code.Topology) error {
	if !r.canLaunch(a.Work.Runtime) {
		return nil
	}
	return r.Launcher.Localize(r.jvmWorker(workerID, a), jvmCode(topology))
}

// UsesLink implements [workerruntime.Runtime]. A JVM never calls the link, and every user can read its id among its arguments.
func (*Runtime) UsesLink() bool { return false }

// LastHeartbeat implements [workerruntime.Runtime].
func (r *Runtime) LastHeartbeat(workerID string, a worker.Assignment) time.Time {
	if !r.canLaunch(a.Work.Runtime) {
		return time.Time{}
	}
	return r.Launcher.LastHeartbeat(r.jvmWorker(workerID, a))
}

// RequestedTimeout implements [workerruntime.Runtime].
func (*Runtime) RequestedTimeout(w *worker.Worker) time.Duration { return w.Record().HeartbeatTimeout }

// LogsToRotate implements [workerruntime.Runtime]. A JVM cannot rotate its stdout and stderr.
// If the record has no StderrStart, a Java supervisor or an earlier release has set up its output, which is left alone.
func (*Runtime) LogsToRotate(record worker.Record) []string {
	if record.StderrStart == nil {
		return nil
	}
	return []string{artifacts.Stdout, artifacts.JVMStderr}
}

// ReadCrash implements [workerruntime.Runtime].
func (r *Runtime) ReadCrash(record worker.Record) crash.Report {
	dir := record.LogDir(r.Conf)
	var stderr []byte
	if record.StderrStart != nil {
		stderr = crash.ReadTail(filepath.Join(dir, artifacts.JVMStderr), *record.StderrStart)
	}
	return crash.FromJavaLog(crash.ReadTail(filepath.Join(dir, artifacts.Stderr), record.LogStart), stderr, record.Work.Tasks)
}

// RemoveFiles implements [workerruntime.Runtime].
func (r *Runtime) RemoveFiles(workerID string, a worker.Assignment) error {
	if !r.canLaunch(a.Work.Runtime) {
		return nil
	}
	return r.Launcher.Remove(r.jvmWorker(workerID, a))
}
