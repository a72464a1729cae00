// Package native is the [workerruntime.Runtime] of gale's own workers. Such a worker is the topology's Go binary,
// or this program if the topology has no Go code. It reads a spec file when it starts, and then gets its
// directives and sends its heartbeats over the worker link. Start reading at [Runtime.Command].
package native

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/crash"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerlog"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// checkpointsDir is within the owner's directory. It is never cleaned up, since a topology can be started again from it.
const checkpointsDir = "checkpoints"

// Runtime runs native workers.
type Runtime struct {
	Conf   conf.Config
	NodeID string
	Dir    localdir.Dir
	Nimbus *nimbusclient.Client
	Log    *slog.Logger
}

// Handles implements [workerruntime.Runtime].
func (*Runtime) Handles(name string) bool { return name == cluster.NativeRuntime }

// Offered implements [workerruntime.Runtime].
func (*Runtime) Offered() []string { return []string{cluster.NativeRuntime} }

// Command implements [workerruntime.Runtime]. It writes the worker's spec.
func (r *Runtime) Command(_ context.Context, l workerruntime.Launch) (workerruntime.Command, error) {
	return r.CommandWithHost(l, nil)
}

// CommandWithHost is Command for a worker that starts this component host, if that is not nil.
func (r *Runtime) CommandWithHost(l workerruntime.Launch, host *workerlink.Host) (workerruntime.Command, error) {
	program, args, err := chooseProgram(l.Topology)
	if err != nil {
		return workerruntime.Command{}, err
	}
	spec, specPath := r.spec(l), filepath.Join(l.Worker.Dir, worker.SpecFile)
	spec.Host = host
	if err := errors.Join(os.MkdirAll(spec.PidDir, 0o700), localdir.WriteJSON(specPath, spec)); err != nil {
		return workerruntime.Command{}, err
	}
	if err := errors.Join(l.Owner.GrantRead(l.Worker.Dir, specPath), l.Owner.GrantWrite(spec.PidDir)); err != nil {
		return workerruntime.Command{}, err
	}
	if err := l.Owner.Do(func() error { return linkBlobs(spec, l.Topology, l.Worker.Assignment().Work.Files) }); err != nil {
		return workerruntime.Command{}, err
	}
	return workerruntime.Command{
		Program: program,
		Args:    args,
		Dir:     l.Topology.ResourceDir,
		Env:     []string{workerlink.SpecEnv + "=" + specPath},
		Stderr:  l.Log,
	}, nil
}

func chooseProgram(topology *code.Topology) (program string, args []string, err error) {
	if topology.Manifest == nil {
		program, err = os.Executable()
		if _, gone := os.Stat(program); gone != nil && runtime.GOOS == "linux" {
			program = "/proc/self/exe" // An upgrade has deleted this release's binary.
		}
		return program, []string{"worker"}, err
	}
	program, err = topology.Manifest.Binary(topology.ResourceDir, runtime.GOOS, runtime.GOARCH)
	return program, topology.Manifest.Args, err
}

func (r *Runtime) spec(l workerruntime.Launch) *workerlink.Spec {
	w, record := l.Worker, l.Worker.Record()
	return &workerlink.Spec{
		Versions:         workerlink.Versions,
		TopologyID:       record.Work.ID,
		TopologyName:     record.Work.Name,
		WorkerID:         w.ID,
		Node:             r.NodeID,
		Port:             w.Port,
		Incarnation:      record.Incarnation,
		BindHost:         conf.BindHost.Get(r.Conf),
		Socket:           r.Dir.Socket(),
		Nimbuses:         r.Nimbus.Addresses(),
		NimbusRoute:      r.nimbusRoute(),
		ResourceDir:      l.Topology.ResourceDir,
		PidDir:           filepath.Join(w.Dir, worker.PidsDir),
		CheckpointDir:    filepath.Join(l.OwnerDir, checkpointsDir),
		LogDir:           record.LogDir(r.Conf),
		LogPolicy:        logfile.PolicyOf(r.Conf),
		UnsentErrorsFile: filepath.Join(w.Dir, worker.UnsentErrorsFile),
		StopGraceMillis:  w.Timeouts.Grace.Milliseconds(),
		Conf:             l.Topology.Conf,
		Topology:         *l.Topology.Model,
		Tasks:            record.Work.Tasks,
		Directive:        record.Work.Directive,
		Controls:         record.Controls(),
	}
}

// nimbusRoute returns how a worker connects to Nimbus. It is read anew for each worker, since the trust store may change.
func (r *Runtime) nimbusRoute() token.DialOptions {
	route, err := thriftauth.NewNimbusDialer(r.Conf).WorkerDialOptions()
	if err != nil {
		r.Log.Warn("a worker will not reach Nimbus while the supervisor is away", "error", err)
	}
	return route
}

// linkBlobs links the topology's blobs into the working directory of those shell children that do not start among the resources.
func linkBlobs(spec *workerlink.Spec, topology *code.Topology, files []gale.File) error {
	dir := filepath.Join(spec.PidDir, workerlink.WorkDir)
	for _, f := range files {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.Symlink(filepath.Join(topology.Dir, f.LocalName), filepath.Join(dir, f.LocalName)); err != nil {
			return err
		}
	}
	return nil
}

// UpdateBlobs implements [workerruntime.Runtime]. It has nothing to do, since the worker reads through the code cache's own links.
func (*Runtime) UpdateBlobs(string, worker.Assignment, *code.Topology) error { return nil }

// UsesLink implements [workerruntime.Runtime].
func (*Runtime) UsesLink() bool { return true }

// LastHeartbeat implements [workerruntime.Runtime]. A native worker's heartbeats are its reports over the link.
func (*Runtime) LastHeartbeat(string, worker.Assignment) time.Time { return time.Time{} }

// RequestedTimeout implements [workerruntime.Runtime].
func (*Runtime) RequestedTimeout(w *worker.Worker) time.Duration {
	spec, err := workerlink.ReadSpec(filepath.Join(w.Dir, worker.SpecFile))
	if err != nil {
		return 0
	}
	return worker.RequestedTimeout(spec.Conf)
}

// LogsToRotate implements [workerruntime.Runtime]. A native worker rotates all of its own output.
func (*Runtime) LogsToRotate(worker.Record) []string { return nil }

// Dump implements [workerruntime.Runtime]. The worker gets the request with its controls, and writes the dump
// itself. It also reports a request whose dump it could not save, so the file is looked for.
func (r *Runtime) Dump(ctx context.Context, w *worker.Worker, request workerruntime.DumpRequest) (string, error) {
	select {
	case <-request.Reported:
		return newestDump(w.Assignment().LogDir(r.Conf), request.FilePrefix, request.Time)
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// newestDump returns the name of the newest complete file with this prefix that was written since a time.
func newestDump(dir, prefix string, since time.Time) (name string, _ error) {
	// Some file systems keep only whole seconds.
	since = since.Add(-time.Second)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(info.Name(), prefix) && !strings.HasSuffix(info.Name(), workerlog.PartSuffix) && !info.ModTime().Before(since) {
			name, since = info.Name(), info.ModTime()
		}
	}
	if name == "" {
		return "", errors.New("the worker could not save it; its log says why")
	}
	return name, nil
}

// ReadCrash implements [workerruntime.Runtime].
func (r *Runtime) ReadCrash(record worker.Record) crash.Report {
	return crash.FromGoLog(crash.ReadTail(filepath.Join(record.LogDir(r.Conf), artifacts.Stderr), record.LogStart))
}

// RemoveFiles implements [workerruntime.Runtime]. All of a native worker's files are in its own directory.
func (*Runtime) RemoveFiles(string, worker.Assignment) error { return nil }
