// Package launch starts one worker: it fetches the topology, has the worker's runtime prepare it, and
// starts the process. Start reading at [Launcher.Launch]. Package runner decides when to launch.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/cleanup"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/isolation"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerlog"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// ErrPortTaken is wrapped by the error of a launch whose port is in use. Another slot may do better.
var ErrPortTaken = errors.New("another process listens on its port")

// Launcher starts workers. It is safe for concurrent use, for different ports.
type Launcher struct {
	Conf      conf.Config
	NodeID    string
	Workers   *worker.Registry
	Runtimes  workerruntime.Set
	Isolation *isolation.Policy
	Code      *code.Cache
	Cleaner   *cleanup.Cleaner
	Log       *slog.Logger

	// KeepAlive tracks the topologies whose launches are in a slow step.
	KeepAlive KeepAlive
}

// Launch starts a worker for an assignment, and returns it registered and running. After an error, no worker
// is registered and no process is left. Cancelling ctx aborts a download or an install, but stops no worker.
func (l *Launcher) Launch(ctx context.Context, a worker.Assignment) (*worker.Worker, error) {
	if id := a.Work.ID; !filepath.IsLocal(id) || filepath.Base(id) != id {
		return nil, fmt.Errorf("the topology id %q cannot name a folder", id)
	}
	if err := l.checkPort(a.Port); err != nil {
		return nil, err
	}
	owner, err := l.Isolation.PrepareOwner(ctx, a)
	if err != nil {
		return nil, err
	}
	logs := &workerlog.Opener{Conf: l.Conf, Owner: owner, Dir: a.LogDir(l.Conf), Log: l.Log}
	defer logs.Close()
	stdout, err := logs.Open(artifacts.Stdout)
	if err != nil {
		return nil, err
	}
	workerLog, err := logs.Open(artifacts.Stderr)
	if err != nil {
		return nil, err
	}
	// The code must not be pruned between the fetch and the worker's own hold on it.
	release := l.Code.Hold(a.Work)
	defer release()
	topology, env, err := l.prepare(ctx, a, owner, workerLog)
	if err != nil {
		return nil, err
	}
	logStart, err := workerLog.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}

	record := worker.Record{Version: worker.RecordVersion, Assignment: a, Incarnation: l.Workers.NextSerial(), LogStart: logStart, Spouts: topology.Spouts()}
	w := l.Workers.Add(uuid.NewString(), record, func() (*account.Account, error) { return owner, nil })
	w.Timeouts = worker.Timeouts(l.Conf, worker.RequestedTimeout(topology.Conf))
	if err := owner.Do(func() error { return artifacts.WriteReaders(logs.Dir, w.ID, a.Work.Owner, topology.Conf) }); err != nil {
		w.Log.Warn("cannot note who may read a worker's logs", "error", err)
	}
	w.Process, err = l.start(ctx, workerruntime.Launch{
		Worker: w, Topology: topology, Owner: owner, OwnerDir: l.Isolation.OwnerDir(a), Log: workerLog, OpenLog: logs.Open,
	}, env, stdout)
	if err != nil {
		l.Cleaner.RemoveWorker(w)
		return nil, err
	}
	writePidFile := func() error {
		return renameio.WriteFile(filepath.Join(logs.Dir, artifacts.Pid), []byte(strconv.Itoa(w.Process.Pid)), 0o640, renameio.WithTempDir(logs.Dir))
	}
	if err := errors.Join(w.SaveIdentity(), owner.Do(writePidFile)); err != nil {
		w.Log.Warn("cannot store a worker's process id", "error", err)
	}
	return w, nil
}

func (l *Launcher) checkPort(port int32) error {
	_, err := process.ProbePort(net.JoinHostPort(conf.BindHost.Get(l.Conf), strconv.Itoa(int(port))))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop that one, or change %s", ErrPortTaken, conf.SupervisorSlotsPorts.Name)
	}
	return err
}

// prepare fetches the topology, and returns it with the worker's environment.
func (l *Launcher) prepare(ctx context.Context, a worker.Assignment, owner *account.Account, workerLog io.Writer) (*code.Topology, []string, error) {
	var env []string
	topology, err := l.Code.Fetch(ctx, a.Work, func(t *code.Topology) (err error) {
		if err := errors.Join(conf.CheckTransport(l.Conf, t.Conf), owner.GrantRead(t.Dir)); err != nil {
			return err
		}
		env, err = l.Runtimes.For(a).Environment(ctx, workerruntime.Setup{
			Topology:  t,
			Slot:      a.Slot(l.NodeID),
			Owner:     owner,
			OwnerDir:  l.Isolation.OwnerDir(a),
			Log:       workerLog,
			Env:       append(l.Isolation.InheritedEnvironment(), owner.Env()...),
			KeepAlive: func() func() { return l.KeepAlive.begin(a.Work.ID) },
		})
		return err
	})
	return topology, env, err
}

// start starts a registered worker's process. The record is saved first, so that the next supervisor
// can adopt the process, or clean up the runtime's files, whenever this one dies.
func (l *Launcher) start(ctx context.Context, launch workerruntime.Launch, env []string, stdout *os.File) (*process.Group, error) {
	w, a := launch.Worker, launch.Worker.Assignment()
	if err := w.SaveRecord(); err != nil {
		return nil, err
	}
	command, err := l.Runtimes.For(a).Command(ctx, launch)
	if err != nil {
		return nil, err
	}
	l.Cleaner.ReturnState(w)
	newCmd := func() *exec.Cmd {
		cmd := exec.Command(command.Program, command.Args...)
		cmd.Dir = command.Dir
		cmd.Env = slices.Concat(env, command.Env, []string{"PWD=" + command.Dir})
		cmd.Stdout, cmd.Stderr = stdout, command.Stderr
		return cmd
	}
	return process.Start(newCmd, w.Dir, l.Isolation.Confinement(a.Port, a.Slot(l.NodeID), launch.Owner, launch.Topology.Conf))
}
