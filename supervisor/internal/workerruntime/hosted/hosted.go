// Package hosted is the [workerruntime.Runtime] of native workers that have a JVM as their component host. The worker
// is this program. It starts and restarts the JVM itself, with the command that [Runtime.Command] puts into its spec.
package hosted

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/gale/gale/internal/compat/javahost"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/supervisor/internal/crash"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
	"github.com/gale/gale/supervisor/internal/workerruntime/native"
)

// Runtime runs native workers with Java tasks.
type Runtime struct{ *native.Runtime }

// Handles implements [workerruntime.Runtime].
func (Runtime) Handles(name string) bool { return jvm.IsHosted(name) }

// Offered implements [workerruntime.Runtime]. It looks for installs at each call, so that a new one needs no restart.
func (r Runtime) Offered() (names []string) {
	for _, release := range jvm.Runtimes(jvm.Installs(r.Conf)) {
		// A topology is stored in the form of the cluster's family, which only that family's classes can read.
		if jvm.CanBeHosted(release) && conf.IsJStorm(r.Conf) == (jvm.Family(release) == jvm.JStorm) {
			names = append(names, jvm.Hosted(release))
		}
	}
	return names
}

// Environment implements [workerruntime.Runtime]. The heap size is the JVM's, and no limit for the worker itself.
func (r Runtime) Environment(ctx context.Context, s workerruntime.Setup) ([]string, error) {
	return r.UnlimitedEnvironment(ctx, s)
}

// Command implements [workerruntime.Runtime].
func (r Runtime) Command(ctx context.Context, l workerruntime.Launch) (none workerruntime.Command, _ error) {
	a := l.Worker.Assignment()
	install, err := jvm.Require(r.Conf, jvm.Release(a.Work.Runtime))
	if err != nil {
		return none, err
	}
	launch := javahost.Launch{
		Conf: r.Conf, Install: install, Code: jvm.Code{Dir: l.Topology.Dir, Conf: l.Topology.Conf},
		// The worker's own id is its password on the worker link.
		Worker:   jvm.Worker{ID: uuid.NewString(), Work: a.Work, Slot: a.Slot(r.NodeID)},
		FilesDir: l.Worker.Dir, WorkDir: filepath.Join(l.Worker.Dir, worker.PidsDir, workerlink.WorkDir),
	}
	prepared, err := launch.Prepare(ctx)
	if err != nil {
		return none, err
	}
	if len(prepared.Dropped) > 0 {
		slog.New(slog.NewTextHandler(l.Log, nil)).Warn("leaving out collector flags that this JVM lacks", "java", install.Java, "flags", strings.Join(prepared.Dropped, " "))
	}
	command, err := r.CommandWithHost(l, &prepared.Host)
	if err != nil {
		return none, err
	}
	makeWorkDir := func() error { return launch.MakeWorkDir(l.Topology.ResourceDir, a.LogDir(r.Conf)) }
	if err := errors.Join(l.Owner.GrantRead(prepared.Reads...), l.Owner.Do(makeWorkDir)); err != nil {
		return none, err
	}
	// The JVM's logging library owns the worker's log, so the worker's stderr goes to a file of its own.
	command.Stderr, err = l.OpenLog(artifacts.JVMStderr)
	if err != nil {
		return none, err
	}
	start, err := command.Stderr.Seek(0, io.SeekEnd)
	return command, errors.Join(err, l.Worker.UpdateRecord(func(record *worker.Record) { record.StderrStart = &start }))
}

// ReadCrash implements [workerruntime.Runtime]. The worker reports the crashes of its JVM itself.
func (r Runtime) ReadCrash(record worker.Record) crash.Report {
	if record.StderrStart == nil {
		return crash.Report{}
	}
	return crash.FromGoLog(crash.ReadTail(filepath.Join(record.LogDir(r.Conf), artifacts.JVMStderr), *record.StderrStart))
}
